#include "core/backend/resampler.hpp"

#include <algorithm>
#include <cmath>

#include "core/backend/resample.hpp"

namespace gpuimg {
namespace {

double source_position(Index out, double step, Index length) {
  return std::clamp((static_cast<double>(out) + 0.5) * step - 0.5, 0.0,
                    static_cast<double>(length - 1));
}

}  // namespace

Resampler::Resampler(Backend& backend, Extent in, Extent out, Vector3 step, Vector3 sigma)
    : backend_(backend), out_(out) {
  for (int axis = 0; axis < 3; ++axis) {
    const bool is_same_grid = step[axis] == 1;
    const double reach = std::clamp(3 * sigma[axis], is_same_grid ? 0 : 0.5, real(in[axis]));
    const auto centre = [&](Index i) { return source_position(i, step[axis], in[axis]); };
    const auto bell = [&](Index i, Index source) {
      const double distance = real(source) - centre(i), z = distance / std::max(sigma[axis], 0.1);
      return std::abs(distance) <= reach + 1e-9 ? std::exp(-z * z / 2) : 0;
    };
    set_axis(
        axis, in[axis], step[axis],
        static_cast<Index>(is_same_grid ? 2 * std::floor(reach) : 2 * reach) + 1,
        [&](Index i) { return std::llround(std::ceil(centre(i) - reach)); }, bell);
  }
}

Resampler::Resampler(Backend& backend, Extent in, Extent out, Vector3 step)
    : backend_(backend), out_(out) {
  for (int axis = 0; axis < 3; ++axis) {
    const double width = step[axis];
    const auto covered = [&](Index i, Index source) {
      const double share =
          std::min(real(i + 1) * width, real(source + 1)) - std::max(real(i) * width, real(source));
      return share > 1e-9 ? share : 0;
    };
    set_axis(
        axis, in[axis], width, static_cast<Index>(width) + (width == std::floor(width) ? 0 : 2),
        [&](Index i) { return static_cast<Index>(real(i) * width); }, covered);
  }
}

Extent Resampler::grid_for(Extent in, Vector3 step) {
  for (int axis = 0; axis < 3; ++axis)
    in[axis] = std::llround(std::ceil(real(in[axis]) / step[axis] - 1e-9));
  return in;
}

void Resampler::set_axis(int axis, Index in, double step, Index taps, const FirstTap& first,
                         const Weight& weight) {
  const Index out = out_[axis];
  taps = std::min(taps, in);
  Axis& line = axes_[axis] = {in, step, static_cast<int>(taps), std::vector<Index>(out)};
  line.weights.resize(out * taps);
  std::vector<double> own(taps);
  for (Index i = 0; i < out; ++i) {
    line.first[i] = std::clamp<Index>(first(i), 0, in - taps);
    double sum = 0, squares = 0;
    for (Index tap = 0; tap < taps; ++tap) {
      sum += own[tap] = weight(i, line.first[i] + tap);
      squares += own[tap] * own[tap];
    }
    for (Index tap = 0; tap < taps; ++tap)
      line.weights[i * taps + tap] = static_cast<float>(own[tap] / sum);
    if (i == out / 2) line.noise_gain = std::sqrt(squares) / sum;
  }
}

void Resampler::store(Axis& axis, Index frames) {
  if (axis.stored_frames >= frames) return;
  std::vector<Index> first;
  std::vector<float> weights;
  for (Index frame = 0; frame < frames; ++frame) {
    for (const Index tap : axis.first) first.push_back(frame * axis.in + tap);
    weights.insert(weights.end(), axis.weights.begin(), axis.weights.end());
  }
  axis.stored_first = backend_.to_back_end(first);
  axis.stored_weights = backend_.to_back_end(weights);
  axis.stored_frames = frames;
}

// The ends reach the input's, so that all of the output has all of the input as its source.
Range Resampler::source_of(int axis, Range out) const {
  const Axis& line = axes_[axis];
  return {out.begin == 0 ? 0 : line.first[out.begin],
          out.end == out_[axis] ? line.in : line.first[out.end - 1] + line.taps};
}

Box Resampler::source_of(Box out) const {
  for (int axis = 0; axis < 3; ++axis) out[axis] = source_of(axis, out[axis]);
  return out;
}

Extent Resampler::source_extent(Extent out) const {
  for (int axis = 0; axis < 3; ++axis) {
    const Axis& line = axes_[axis];
    const auto span = static_cast<Index>(std::ceil(real(out[axis] - 1) * line.step));
    out[axis] =
        std::min(std::max(span + line.taps, source_of(axis, {0, out[axis]}).size()), line.in);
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

Volume Resampler::run(View<const float> in, const Box& held, const Box& out,
                      std::uint32_t* saw_non_finite, View<float> into) {
  Volume result;
  const std::vector<int> order = passes();
  // An axis that gets no pass is only cut.
  Box used = Box::whole(in.extent);
  for (const int i : {1, 2}) {
    if (std::ranges::count(order, i) == 0 && out.frames == 1) used[i] = out.within(held)[i];
  }
  in = in.crop(used);
  for (const int i : order) {
    Axis& axis = axes_[i];
    store(axis, i == 2 ? out.frames : 1);
    Extent extent = in.extent;
    extent[i] = out.extent()[i];
    Volume next =
        i == order.back() && into.data != nullptr ? Volume{{}, into} : backend_.make_volume(extent);
    backend_.resample({in, next.view, i, axis.taps, as<Index>(axis.stored_first) + out[i].begin,
                       as<float>(axis.stored_weights) + out[i].begin * axis.taps, held[i].begin,
                       saw_non_finite});
    result = std::move(next);
    in = result.view;
  }
  return result;
}

}  // namespace gpuimg
