#include "core/ops/sift/sift.hpp"

#include <fmt/core.h>

#include <atomic>
#include <string>

#include "core/ops/resize/resize.hpp"
#include "core/ops/sift/extraction.hpp"

namespace gpuimg {
namespace {

class Sift final : public Operation {
 public:
  explicit Sift(const SiftOptions& options)
      : options_(options),
        shrink_(options.max_size > 0 ? make_resize({.max_size = options.max_size}) : nullptr) {}

  Facts parameters() const override {
    Facts facts{
        {"layers", Index{options_.layers}},
        {"contrast", options_.least_contrast()},
        {"edge", options_.edge},
        {"sigma", options_.sigma},
        {"upscale", !options_.no_upscale},
        {"feature_ratio", options_.feature_ratio},
        {"descriptor", std::string(descriptor_names[static_cast<int>(options_.descriptor)])},
        {"upright", options_.upright},
        {"dsp", options_.dsp}};
    if (options_.intensity_scale) facts.emplace_back("intensity_scale", *options_.intensity_scale);
    if (options_.max_features > 0) facts.emplace_back("max_features", Index{options_.max_features});
    if (options_.stretches) facts.emplace_back("intensity_scale", std::string("auto"));
    if (options_.keep == Keep::coarse) facts.emplace_back("keep", std::string("coarse"));
    if (options_.max_size > 0) facts.emplace_back("max_size", Index{options_.max_size});
    return facts;
  }

  Traits traits() const override {
    return {.product = Product::features,
            .takes_grey = true,
            .bytes_per_voxel = (options_.no_upscale ? 6 : 24) * (options_.layers + 3) + 16};
  }

  const Operation* first_filter() const override { return shrink_.get(); }

  std::unique_ptr<Stage> attach(const Step& step) const override {
    const ImageInfo& image = step.image;
    if (!step.per_plane && (image.extent.z > 1 || image.frames > 1)) {
      throw Error(
          fmt::format("it has {} planes, but sift takes 2-D pictures; add --per-plane for a file "
                      "of features for each",
                      image.extent.z * image.frames));
    }
    return make_sift_search(options_, step, has_named_keep_);
  }

 private:
  SiftOptions options_;
  std::unique_ptr<Operation> shrink_;
  mutable std::atomic<bool> has_named_keep_ = false;
};

void require_within(const char* option, double value, double low, double high) {
  if (value >= low && value <= high) return;
  throw UsageError(fmt::format("{} is {}; give a number from {} to {}", option, value, low, high));
}

}  // namespace

void SiftOptions::validate() const {
  require_within("--contrast", least_contrast(), 0, 1e6);
  require_within("--edge", edge, 1, 1e6);
  require_within("--sigma", sigma, 0.5, 20);
  require_within("--feature-ratio", feature_ratio, 1e-9, 100);
  require_within("--intensity-scale", intensity_scale.value_or(1), 1e-30, 1e30);
}

std::unique_ptr<Operation> make_sift(const SiftOptions& options) {
  options.validate();
  return std::make_unique<Sift>(options);
}

}  // namespace gpuimg
