#include "core/ops/sift.hpp"

#include <fmt/core.h>

#include "core/ops/sift_extraction.hpp"

namespace gpuimg {
namespace {

class Sift final : public Extractor {
 public:
  explicit Sift(const SiftOptions& options) : options_(options) {}

  Facts parameters() const override {
    Facts facts{
        {"layers", Index{options_.layers}},
        {"contrast", options_.contrast},
        {"edge", options_.edge},
        {"sigma", options_.sigma},
        {"upscale", !options_.no_upscale},
        {"feature_ratio", options_.feature_ratio},
        {"descriptor", std::string(descriptor_names[static_cast<int>(options_.descriptor)])},
        {"upright", options_.upright},
        {"dsp", options_.dsp}};
    if (options_.intensity_scale) facts.emplace_back("intensity_scale", *options_.intensity_scale);
    if (options_.max_features > 0) facts.emplace_back("max_features", Index{options_.max_features});
    return facts;
  }

  double estimated_ms(const Subject& subject, Index /*channels*/, Backend& /*cpu*/) const override {
    return (options_.no_upscale ? 4e-5 : 1.5e-4) * (options_.dsp ? 2 : 1) *
           static_cast<double>(subject.image.extent.voxels());
  }

  Index work_bytes_per_voxel() const override {
    return (options_.no_upscale ? 6 : 24) * (options_.layers + 3) + 16;
  }

  std::unique_ptr<Extraction> plan(const Subject& subject, Backend& backend) const override {
    const ImageInfo& image = subject.image;
    if (!subject.per_plane && (image.extent.z > 1 || image.frames > 1)) {
      throw Error(
          fmt::format("it has {} planes, but sift takes 2-D pictures; add --per-plane for a file "
                      "of features for each",
                      image.extent.z * image.frames));
    }
    return make_sift_extraction(options_, subject, backend);
  }

 private:
  SiftOptions options_;
};

void require_within(const char* option, double value, double low, double high) {
  if (value >= low && value <= high) return;
  throw UsageError(fmt::format("{} is {}; give a number from {} to {}", option, value, low, high));
}

}  // namespace

void SiftOptions::validate() const {
  require_within("--contrast", contrast, 0, 1e6);
  require_within("--edge", edge, 1, 1e6);
  require_within("--sigma", sigma, 0.5, 20);
  require_within("--feature-ratio", feature_ratio, 1e-9, 100);
  require_within("--intensity-scale", intensity_scale.value_or(1), 1e-30, 1e30);
}

std::unique_ptr<Extractor> make_sift(const SiftOptions& options) {
  options.validate();
  return std::make_unique<Sift>(options);
}

}  // namespace gpuimg
