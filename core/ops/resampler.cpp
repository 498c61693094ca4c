#include "core/ops/resampler.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/vote_primitives.hpp"

namespace gpuimg {
namespace {

double source_position(Index out, double step, Index length) {
  return std::clamp((static_cast<double>(out) + 0.5) * step - 0.5, 0.0,
                    static_cast<double>(length - 1));
}

}  // namespace

Resampler::Resampler(Backend& backend, Extent in, Extent out, Vector3 step, Vector3 sigma)
    : backend_(backend), out_(out) {
  for (int axis = 0; axis < 3; ++axis)
    axes_[axis] = make_axis(in[axis], out[axis], step[axis], sigma[axis]);
}

Resampler::Axis Resampler::make_axis(Index in, Index out, double step, double sigma) const {
  const double reach = std::clamp(3 * sigma, step == 1 ? 0 : 0.5, static_cast<double>(in));
  const auto span = static_cast<Index>(step == 1 ? 2 * std::floor(reach) : 2 * reach) + 1;
  Axis axis{in, step, static_cast<int>(std::min(span, in)), std::vector<Index>(out)};
  std::vector<float> weights(out * axis.taps);
  std::vector<double> bell(axis.taps);
  for (Index i = 0; i < out; ++i) {
    const double centre = source_position(i, step, in);
    axis.first[i] = std::clamp<Index>(std::llround(std::ceil(centre - reach)), 0, in - axis.taps);
    double sum = 0, squares = 0;
    for (int tap = 0; tap < axis.taps; ++tap) {
      const double distance = static_cast<double>(axis.first[i] + tap) - centre;
      const double z = distance / std::max(sigma, 0.1);
      sum += bell[tap] = std::abs(distance) <= reach + 1e-9 ? std::exp(-z * z / 2) : 0;
      squares += bell[tap] * bell[tap];
    }
    for (int tap = 0; tap < axis.taps; ++tap)
      weights[i * axis.taps + tap] = static_cast<float>(bell[tap] / sum);
    if (i == out / 2) axis.noise_gain = std::sqrt(squares) / sum;
  }
  axis.stored_first = backend_.to_back_end(axis.first);
  axis.stored_weights = backend_.to_back_end(weights);
  return axis;
}

Slab Resampler::source_of(const Slab& out) const {
  const auto source = [](const Axis& axis, Range range) {
    return Range{axis.first[range.begin], axis.first[range.end - 1] + axis.taps};
  };
  return {out.frame, source(axes_[2], out.z), source(axes_[1], out.y)};
}

Extent Resampler::source_extent(Extent out) const {
  out.x = axes_[0].in;
  for (const int i : {1, 2}) {
    const auto span =
        static_cast<Index>(std::ceil(static_cast<double>(out[i] - 1) * axes_[i].step));
    out[i] = std::min(span + axes_[i].taps, axes_[i].in);
  }
  return out;
}

Index Resampler::nearest_source(int axis, Index out) const {
  const Axis& line = axes_[axis];
  return std::clamp<Index>(std::llround(source_position(out, line.step, line.in)), line.first[out],
                           line.first[out] + line.taps - 1);
}

// x is the slowest pass on the CPU, so it gets the fewest rows.
std::vector<int> Resampler::passes() const {
  std::vector<int> order{2, 1, 0};
  if (out_.rows() > axes_[1].in * axes_[2].in) std::ranges::reverse(order);
  std::erase_if(
      order, [&](int axis) { return axis != 0 && axes_[axis].step == 1 && axes_[axis].taps == 1; });
  return order;
}

Index Resampler::work_bytes(Extent out) const {
  Extent extent = source_extent(out);
  Index most = 0, last = 0;
  for (const int axis : passes()) {
    extent[axis] = out[axis];
    most = std::max(most, last + volume_bytes(extent));
    last = volume_bytes(extent);
  }
  return most;
}

double Resampler::noise_gain() const {
  return axes_[0].noise_gain * axes_[1].noise_gain * axes_[2].noise_gain;
}

Volume Resampler::run(View<const float> in, const Slab& out, std::uint32_t* saw_non_finite) const {
  const Slab source = source_of(out);
  const std::array<Range, 3> wanted{Range{0, out_.x}, out.y, out.z};
  const Offset origin{0, source.y.begin, source.z.begin};
  Volume result;
  for (const int i : passes()) {
    const Axis& axis = axes_[i];
    Extent extent = in.extent;
    extent[i] = wanted[i].size();
    Volume next = backend_.make_volume(extent);
    backend_.votes().apply(Resample{
        in, next.view, i, axis.taps, as<Index>(axis.stored_first) + wanted[i].begin,
        as<float>(axis.stored_weights) + wanted[i].begin * axis.taps, origin[i], saw_non_finite});
    result = std::move(next);
    in = result.view;
  }
  return result;
}

}  // namespace gpuimg
