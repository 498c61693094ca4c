#include "core/ops/convolve/named_kernels.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "core/base/text.hpp"
#include "core/ops/lengths.hpp"

namespace gpuimg {
namespace {

using Line = Kernel::Line;
using Term = Kernel::Term;
using Sizes = std::vector<Vector3>;

// line(axis) along the input's axes, and a single 1 along the other.
template <class MakeLine>
Term term_of(int dimensions, MakeLine line) {
  return {line(0), line(1), dimensions == 3 ? line(2) : Line{1}};
}

Term gaussian_term(const Vector3& sigma, int dimensions) {
  return term_of(dimensions, [&](int axis) { return gaussian_line(sigma[axis]); });
}

Kernel gaussian(const Sizes& sizes, int dimensions) {
  return Kernel({gaussian_term(sizes[0], dimensions)});
}

Kernel box(const Sizes& sizes, int dimensions) {
  return Kernel({term_of(dimensions, [&](int axis) {
    const double length = std::max(sizes[0][axis], 1.0);
    return Line(static_cast<std::size_t>(length), 1 / length);
  })});
}

Kernel disk(const Sizes& sizes, int dimensions) {
  const Vector3 radius{sizes[0][0], sizes[0][1], dimensions == 3 ? sizes[0][2] : 0};
  Extent extent;
  for (int axis = 0; axis < 3; ++axis) extent[axis] = 2 * static_cast<Index>(radius[axis]) + 1;
  if (extent.voxels() > Kernel::max_weights) {
    throw Error(fmt::format("a disk of {} has more than {} weights; give a smaller radius",
                            to_string(extent), Kernel::max_weights));
  }
  return Kernel::mean_within(extent, [radius, extent](Index y, Index z) -> Index {
    const auto square = [&](int axis, Index i) {
      const Index offset = i - extent[axis] / 2;
      return offset == 0 ? 0 : std::pow(static_cast<double>(offset) / radius[axis], 2);
    };
    // The slack keeps (3, 4) on a circle of radius 5.
    const double left_for_x = 1 + 1e-12 - square(1, y) - square(2, z);
    if (left_for_x < 0) return -1;
    return std::min(static_cast<Index>(radius[0] * std::sqrt(left_for_x)), extent.x / 2);
  });
}

Kernel laplacian_of_gaussian(const Sizes& sizes, int dimensions) {
  std::vector<Term> terms;
  for (int axis = 0; axis < dimensions; ++axis) {
    const double variance = sizes[0][axis] * sizes[0][axis];
    if (variance == 0) continue;
    Line& line = terms.emplace_back(gaussian_term(sizes[0], dimensions))[axis];
    const Index radius = std::ssize(line) / 2;
    for (Index i = -radius; i <= radius; ++i) {
      line[i + radius] *= (static_cast<double>(i * i) / variance - 1) / variance;
    }
  }
  if (terms.empty()) throw UsageError("log has a width of 0 along every axis; give log:2, say");
  return Kernel(std::move(terms));
}

Kernel difference_of_gaussians(const Sizes& sizes, int dimensions) {
  Term subtracted = gaussian_term(sizes[1], dimensions);
  for (double& weight : subtracted[0]) weight = -weight;
  return Kernel({gaussian_term(sizes[0], dimensions), subtracted});
}

// identity × the input + gain × its Laplacian.
Kernel laplacian_plus(double identity, double gain, int dimensions) {
  std::vector<Term> terms;
  for (int along = 0; along < dimensions; ++along) {
    const Line line{gain, -2 * gain + (along == 0 ? identity : 0), gain};
    terms.push_back(term_of(dimensions, [&](int axis) { return axis == along ? line : Line{1}; }));
  }
  return Kernel(std::move(terms));
}

Kernel laplacian(const Sizes& /*sizes*/, int dimensions) {
  return laplacian_plus(0, 1, dimensions);
}

Kernel sharpen(const Sizes& /*sizes*/, int dimensions) { return laplacian_plus(1, -1, dimensions); }

template <int Along>
Kernel sobel(const Sizes& /*sizes*/, int dimensions) {
  if (Along >= dimensions) {
    throw Error("sobel-z needs a volume, without --per-plane; use sobel-x or sobel-y");
  }
  return Kernel({term_of(dimensions, [](int axis) {
    return axis == Along ? Line{-1, 0, 1} : Line{1, 2, 1};
  })});
}

struct Name {
  std::string_view name;
  Kernel (*make)(const Sizes&, int dimensions);
  std::string_view example;  // Has as many colons as the kernel has arguments.
};

constexpr std::array<Name, 10> names{{
    {"gaussian", gaussian, "gaussian:2 or gaussian:2,2,1"},
    {"box", box, "box:5 or box:5,5,1"},
    {"disk", disk, "disk:4"},
    {"log", laplacian_of_gaussian, "log:2"},
    {"dog", difference_of_gaussians, "dog:1:1.6"},
    {"laplacian", laplacian, "laplacian"},
    {"sharpen", sharpen, "sharpen"},
    {"sobel-x", sobel<0>, "sobel-x"},
    {"sobel-y", sobel<1>, "sobel-y"},
    {"sobel-z", sobel<2>, "sobel-z"},
}};

constexpr double largest_size = (Kernel::max_length - 2) / 8.0;

// One length for all axes, or x,y (which leaves z alone), or x,y,z.
std::optional<Lengths> parse_size(std::string_view text, bool whole) {
  try {
    const Lengths size = Lengths::parse(text);
    const auto is_wrong = [&](double value) {
      return value > largest_size || (whole && (value < 1 || value != std::floor(value)));
    };
    const auto given = std::span(size.values).first(split(text, ",").size());
    if (size.unit.empty() && std::ranges::any_of(given, is_wrong)) return std::nullopt;
    return size;
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

Vector3 size_in_voxels(const Lengths& size, const Subject& subject, bool whole) {
  if (size.unit.empty()) return size.values;
  Vector3 voxels = size.in_voxels(subject, "--kernel");
  for (double& value : voxels) {
    if (value > largest_size)
      throw Error("--kernel comes to over 131071 voxels; check its unit and the file's spacing");
    if (whole) value = std::round(value);
  }
  return voxels;
}

}  // namespace

Line gaussian_line(double sigma) {
  const auto radius = static_cast<Index>(std::floor(4 * sigma + 0.5));
  if (radius == 0) return {1};
  Line line;
  for (Index i = -radius; i <= radius; ++i) {
    line.push_back(std::exp(-0.5 * std::pow(static_cast<double>(i) / sigma, 2)));
  }
  const double sum = std::accumulate(line.begin(), line.end(), 0.0);
  for (double& weight : line) weight /= sum;
  return line;
}

std::optional<KernelRecipe> named_kernel(std::string_view text) {
  const auto fields = split(text, ":");
  const std::string given = to_lower(trim(fields[0]));
  const auto* const entry =
      std::find_if(names.begin(), names.end(), [&](const Name& n) { return n.name == given; });
  if (entry == names.end()) return std::nullopt;

  const auto wrong = [&](std::string_view cause) {
    return UsageError(
        fmt::format("--kernel {}: {}; write it like {}", text, cause, entry->example));
  };
  if (fields.size() != split(split(entry->example, " ")[0], ":").size()) {
    throw wrong("wrong number of arguments");
  }
  const bool whole = given == "box";
  std::vector<Lengths> sizes;
  for (std::size_t i = 1; i < fields.size(); ++i) {
    const auto size = parse_size(fields[i], whole);
    if (!size) {
      throw wrong(
          whole ? "sizes are one to three whole numbers from 1 to 131071, or lengths such as 2um"
                : "sizes are one to three numbers from 0 to 131071, or lengths such as 2um");
    }
    sizes.push_back(*size);
  }
  return KernelRecipe{.text = std::string(text),
                      .make =
                          [make = entry->make, sizes, whole](const Subject& subject) {
                            Sizes voxels;
                            for (const Lengths& size : sizes)
                              voxels.push_back(size_in_voxels(size, subject, whole));
                            return make(voxels, subject.dimensions());
                          },
                      .always_correlates = given.starts_with("sobel"),
                      .is_derivative = given == "log"};
}

}  // namespace gpuimg
