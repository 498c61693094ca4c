#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/compare/compare_images.hpp"
#include "core/compare/junit.hpp"

namespace gpuimg {

struct RegressionOptions {
  std::string a, b;         // Two files or two folders.
  std::string diff, junit;  // Empty for none.
  CompareOptions compare;
  std::optional<Vector3> distance;  // For point tables and features, in voxels.
};

// Pairs the images, point tables and feature files of two trees by their paths.
// `missing` is what B lacks, `extra` what only B has.
std::vector<Case> run_regression(const RegressionOptions& options,
                                 const std::function<void(const Case&)>& finished,
                                 const Warn& warn);

}  // namespace gpuimg
