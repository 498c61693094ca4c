#include "core/ops/peaks/lmax.hpp"

#include <cmath>

#include "core/ops/peaks/peak_finder.hpp"

namespace gpuimg {
namespace {

class LmaxSearch final : public PointSearch {
 public:
  LmaxSearch(const LmaxOptions& options, const Step& step)
      : traits_{options.radius.in_voxels(step, "--radius"), options.minima, true},
        finder_(step.work, step.input,
                {rounded(traits_.radius), options.threshold, options.minima, options.subvoxel,
                 options.max_count}) {
    if (rounded(traits_.radius) == Offset{} && step.frame_extent().voxels() > 1) {
      step.warn(
          "--radius comes to 0 voxels along every axis, so no voxel has a neighbour and none is a "
          "peak; give a larger one");
    }
  }

  Cost cost(const Demand& demand) const override { return finder_.cost(demand); }
  void run(const Demand& demand, Range images, Points& points) override {
    finder_.to_points(finder_.find(demand, images), images.begin, points);
  }
  Traits traits() const override { return traits_; }

 private:
  Traits traits_;
  PeakFinder finder_;
};

class Lmax final : public Operation {
 public:
  explicit Lmax(LmaxOptions options) : options_(std::move(options)) {}

  Facts parameters() const override {
    Facts facts{{"radius", options_.radius.text()},
                {"minima", options_.minima},
                {"subvoxel", options_.subvoxel}};
    if (options_.threshold) facts.emplace_back("threshold", *options_.threshold);
    if (options_.max_count > 0) facts.emplace_back("max_count", Index{options_.max_count});
    return facts;
  }

  Traits traits() const override { return {Product::points, true}; }
  std::unique_ptr<Stage> attach(const Step& step) const override {
    return std::make_unique<LmaxSearch>(options_, step);
  }

 private:
  LmaxOptions options_;
};

}  // namespace

std::unique_ptr<Operation> make_lmax(const LmaxOptions& options) {
  if (options.threshold && std::isnan(*options.threshold)) {
    throw UsageError("--threshold is not a number; give a value in the file's own units");
  }
  return std::make_unique<Lmax>(options);
}

}  // namespace gpuimg
