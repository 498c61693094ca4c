#include "core/ops/resize/resize.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "core/backend/resampler.hpp"

namespace gpuimg {
namespace {

// Input voxels in one of the output, along each axis.
Vector3 steps_of(const ResizeOptions& options, const Subject& subject) {
  const Extent in = subject.frame_extent();
  Vector3 steps{1, 1, 1};
  if (options.bin) {
    const Offset bin = rounded(options.bin->in_voxels(subject, "--bin"));
    for (int axis = 0; axis < 3; ++axis)
      steps[axis] = real(std::clamp<Index>(bin[axis], 1, in[axis]));
    return steps;
  }
  const double share = std::min(options.max_size / real(std::max(in.x, in.y)), 1.0);
  for (const int axis : {0, 1})
    steps[axis] = real(in[axis]) / std::max(std::round(real(in[axis]) * share), 1.0);
  return steps;
}

class AreaMean final : public LocalFilter {
 public:
  AreaMean(const Step& step, Vector3 steps)
      : LocalFilter(step),
        steps_(steps),
        resampler_(backend_, step.image.extent, Resampler::grid_for(step.image.extent, steps),
                   steps),
        saw_non_finite_(backend_.to_back_end(std::vector<std::uint32_t>(1))) {
    info_.extent = Resampler::grid_for(step.image.extent, steps);
    info_.geometry.coarsen(steps);
    for (int axis = 0; axis < 3; ++axis) info_.shrunk_by[axis] *= steps[axis];
  }

  ResultKind kind() const override { return ResultKind::filtered; }
  VoxelMap to_input() const override { return VoxelMap::coarse(steps_); }
  ErrorBound bound(const ErrorBound& input) const override { return input.filtered(1); }
  Facts results() const override { return {{"output_shape", to_string(info_.extent)}}; }

 private:
  Range input_range(int axis, Range output) const override {
    return resampler_.source_of(axis, output);
  }
  Extent input_extent(Extent output) const override { return resampler_.source_extent(output); }
  Index work_bytes(Extent /*in*/, Extent out) const override {
    const Index frames = ceil_div(out.z, info_.extent.z);
    return frames * resampler_.work_bytes({out.x, out.y, out.z / frames});
  }
  double estimated_ms(Extent out) const override {
    return step_.work.compute_ms(1e-6 * real(out.voxels()) * steps_[0] * steps_[1] * steps_[2]);
  }

  bool takes_frames() const override { return true; }

  void run(const Placement& place, View<const float> in, View<float> out) override {
    resampler_.run(in, place.input, place.output, as<std::uint32_t>(saw_non_finite_), out);
  }

  Vector3 steps_;
  Resampler resampler_;
  Buffer saw_non_finite_;
};

class Resize final : public Operation {
 public:
  explicit Resize(ResizeOptions options) : options_(std::move(options)) {}

  Facts parameters() const override {
    if (options_.bin) return {{"bin", options_.bin->text()}};
    return {{"max_size", Index{options_.max_size}}};
  }

  std::unique_ptr<Stage> attach(const Step& step) const override {
    return std::make_unique<AreaMean>(step, steps_of(options_, step));
  }

 private:
  ResizeOptions options_;
};

}  // namespace

std::unique_ptr<Operation> make_resize(const ResizeOptions& options) {
  if (options.bin.has_value() == (options.max_size > 0))
    throw UsageError("resize takes either --bin or --max-size; give one, such as --bin 2");
  if (const auto& bin = options.bin) {
    const auto is_fraction = [](double value) { return value != std::floor(value); };
    if (bin->values[0] == 0 || bin->values[1] == 0 ||
        (bin->unit.empty() && std::ranges::any_of(bin->values, is_fraction))) {
      throw UsageError(
          "--bin counts voxels; give whole numbers from 1, such as 2 or 4,4,1, or a length such as "
          "2um");
    }
  }
  return std::make_unique<Resize>(options);
}

}  // namespace gpuimg
