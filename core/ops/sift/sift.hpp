#pragma once

#include <array>
#include <optional>

#include "core/ops/operation.hpp"

namespace gpuimg {

enum class DescriptorForm { root, l2 };
inline constexpr std::array<std::string_view, 2> descriptor_names{"root", "l2"};

// Which features stay where there are too many.
enum class Keep { strongest, coarse };
inline constexpr std::array<std::string_view, 2> keep_names{"strongest", "coarse"};

struct SiftOptions {
  int layers = 3;                  // Scales that are searched in each octave.
  std::optional<double> contrast;  // A score must be at least contrast / layers.
  double edge = 10;                // The largest ratio of the two principal curvatures.
  double sigma = 1.6;              // The blur of each octave's first level, in its pixels.
  bool no_upscale = false;
  std::optional<double> intensity_scale;  // The factor to 0 to 1; by default from the type.
  bool stretches = false;                 // Each picture's own values set that factor.
  double feature_ratio = 0.05;            // At most this many features for each pixel.
  int max_features = 0;                   // 0 for no limit.
  std::optional<Keep> keep;
  int max_size = 0;  // A larger picture is shrunk to this first; 0 for no limit.
  DescriptorForm descriptor = DescriptorForm::root;
  bool upright = false;
  bool dsp = false;

  // Large features are fainter than the strongest, and few, so more must pass.
  double least_contrast() const { return contrast.value_or(keep == Keep::coarse ? 0.01 : 0.04); }
  void validate() const;  // Throws UsageError.
};

std::unique_ptr<Operation> make_sift(const SiftOptions& options);

}  // namespace gpuimg
