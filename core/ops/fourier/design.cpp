#include "core/ops/fourier/design.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>

#include "core/base/error.hpp"

namespace gpuimg {
namespace {

constexpr double negligible = 0x1p-24;  // A gain that float32 cannot tell from 0 next to 1.

// `width` in index units along each axis, for a transform that is padded from `size` to `padded`.
Passband band_of(const Vector3& centre, const Vector3& width, Extent size, Extent padded) {
  Passband band;
  for (int axis = 0; axis < 3; ++axis) {
    const double stretch = static_cast<double>(padded[axis]) / static_cast<double>(size[axis]);
    band.centre[axis] = centre[axis] * stretch;
    band.scale[axis] = std::clamp(1 / (width[axis] * stretch), 1e-30, 1e30);
  }
  return band;
}

Vector3 in_index_units(double width, FrequencyUnit unit, Extent size) {
  Vector3 widths{};
  for (int axis = 0; axis < 3; ++axis) {
    const auto n = static_cast<double>(size[axis]);
    widths[axis] = unit == FrequencyUnit::index    ? width
                   : unit == FrequencyUnit::cycles ? width * n
                                                   : n / width;
  }
  return widths;
}

StripeLine line_of(const Stripes& stripes, Extent size, Extent padded) {
  const double angle = std::remainder(stripes.degrees, 180) * std::numbers::pi / 180;
  // Cycles across the image in this direction, over `width`.
  const auto scale = [&](double x, double y, double width) {
    const double cycles = std::hypot(x * real(size.x), y * real(size.y)) / std::max(width, 1e-6);
    return std::array{static_cast<float>(cycles * x / real(padded.x)),
                      static_cast<float>(cycles * y / real(padded.y))};
  };
  return {scale(std::cos(angle), std::sin(angle), stripes.width),
          scale(-std::sin(angle), std::cos(angle), std::min(6 * stripes.width, 15.0))};
}

Gains gains_of(const FftFilterOptions& options, Extent size, Extent padded) {
  Gains gains{.size = padded,
              .profile = options.profile,
              .order = options.order,
              .has_low = options.lowpass.has_value(),
              .has_high = options.highpass.has_value(),
              .stop = options.stop,
              .keep_mean = options.keep_mean};
  const auto band = [&](std::optional<double> width) {
    return band_of({}, in_index_units(width.value_or(1), options.unit, size), size, padded);
  };
  gains.low = band(options.lowpass);
  gains.high = band(options.highpass);
  gains.has_stripes = options.stripes.has_value();
  if (options.stripes) gains.stripes = line_of(*options.stripes, size, padded);
  for (const auto& [centre, width] : options.notches) {
    gains.notches.at(gains.notch_count++) = band_of(centre, {width, width, width}, size, padded);
  }
  return gains;
}

// Calls visit for each passband that the filter has.
template <class Visit>
void for_each_band(const Gains& gains, Visit visit) {
  if (gains.has_low) visit(gains.low);
  if (gains.has_high) visit(gains.high);
  std::for_each_n(gains.notches.begin(), gains.notch_count, visit);
}

// The r / W beyond which a passband is negligible.
double frequency_reach(const Gains& gains) {
  if (gains.profile == Profile::ideal) return 1 + 1e-9;
  if (gains.profile == Profile::gaussian) return std::sqrt(-std::log(negligible));
  return std::pow(negligible, -0.5 / gains.order);
}

// The wavelengths of W beyond which a passband's kernel is negligible. An ideal one rings for ever.
double spatial_reach(const Gains& gains) {
  constexpr double pi = std::numbers::pi;
  if (gains.profile == Profile::ideal) return INFINITY;
  if (gains.profile == Profile::gaussian) return std::sqrt(-std::log(negligible)) / pi;
  return -std::log(negligible) / (2 * pi * std::sin(pi / (2 * gains.order)));
}

Extent padded_extent(const Gains& unpadded) {
  // A passband that is cut off at the highest frequency has a faint long tail.
  constexpr double least_margin = 64;
  Extent padded = unpadded.size;
  for (int axis = 0; axis < 3; ++axis) {
    const auto n = static_cast<double>(padded[axis]);
    double margin = unpadded.has_stripes && axis < 2 ? n : least_margin;
    for_each_band(unpadded, [&](const Passband& band) {
      margin = std::max(margin, spatial_reach(unpadded) * n * band.scale[axis]);
    });
    if (padded[axis] == 1) continue;
    const auto wanted = static_cast<Index>(std::ceil(n + std::min(2 * margin, n)));
    padded[axis] = std::min(fast_length(wanted), 2 * padded[axis]);
  }
  return padded;
}

// Beyond its passbands a filter is 0 or 1 whatever y and z are, so those columns need no transform.
void prune(const Gains& gains, RowPlan& rows) {
  const auto end_of = [&](const Passband& band) {
    return std::abs(band.centre[0]) + frequency_reach(gains) / band.scale[0];
  };
  rows.tail = gains.has_low == gains.stop ? 1 : 0;
  double end = gains.has_low ? end_of(gains.low) : gains.has_high ? end_of(gains.high) : 0;
  for (int i = 0; i < gains.notch_count && rows.tail != 0; ++i) {
    end = std::max(end, end_of(gains.notches[i]));
  }
  if (gains.has_stripes && rows.tail != 0) {
    const auto [x, y] = gains.stripes.from;
    end = std::max(end, (std::sqrt(-std::log(negligible)) + std::abs(y) * real(gains.size.y) / 2) /
                            std::abs(x));
  }
  rows.columns = static_cast<Index>(std::min(end + 1, static_cast<double>(rows.frequencies())));
  if (rows.columns == rows.frequencies()) rows.tail = 0;
}

// A band can fall between the frequencies that a shape has, or beyond them.
template <Profile Shape>
bool band_passes_something(const Gains& gains) {
  const Extent n = gains.size;
  for (int kz = 0; kz <= n.z / 2; ++kz) {
    for (int ky = 0; ky <= n.y / 2; ++ky) {
      for (int kx = 0; kx <= n.x / 2; ++kx) {
        if (band_gain<Shape>(gains, kx, ky, kz) > 16 * negligible) return true;
        if (passed<Shape>(gains.low, gains.order, kx, ky, kz) < negligible) break;
      }
    }
  }
  return false;
}

}  // namespace

FilterDesign design_filter(const FftFilterOptions& options, const Subject& subject) {
  const Extent size = subject.frame_extent();
  if (const auto& mask = options.mask;
      mask && mask->extent != size && mask->extent != subject.image.extent) {
    const bool fits_a_plane = mask->extent == Extent{size.x, size.y, 1};
    throw Error(fmt::format("it is {}, but the mask {} is {}; {}", to_string(size), mask->name,
                            to_string(mask->extent),
                            fits_a_plane ? "add --per-plane" : "start a mask with --save-mask"));
  }
  if (options.stripes && std::min(size.x, size.y) == 1) {
    throw Error(fmt::format("it is {}, and one row or column has no stripes; leave --stripes out",
                            to_string(size)));
  }
  for (const Notch& notch : options.notches) {
    for (int axis = 0; axis < 3; ++axis) {
      if (2 * std::abs(notch.centre[axis]) <= static_cast<double>(size[axis])) continue;
      throw Error(fmt::format(
          "a notch at k{} = {} lies beyond the spectrum, which ends at {}; count from its centre",
          "xyz"[axis], notch.centre[axis], size[axis] / 2));
    }
  }
  Gains gains = gains_of(options, size, size);
  if (gains.has_low && gains.has_high && !gains.stop &&
      !with_profile(gains.profile,
                    [&](auto shape) { return band_passes_something<shape()>(gains); })) {
    throw Error(
        fmt::format("the band holds no frequency of an image of {}; widen it", to_string(size)));
  }
  if (options.pad) gains = gains_of(options, size, padded_extent(gains));

  RowPlan rows{.width = size.x, .padded = gains.size.x};
  rows.columns = rows.frequencies();
  if (options.fill) rows.fill = static_cast<float>(*options.fill);
  if (!options.mask) prune(gains, rows);
  return {gains, rows};
}

}  // namespace gpuimg
