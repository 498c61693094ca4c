#pragma once

#include "core/compare/compare_images.hpp"

namespace gpuimg {

// `a` is what was found and `b` the reference. With a distance, in voxels, the tables agree when
// every point has a partner. Without one, partners share a position, and their scores must be
// within the tolerance. The order of the rows never counts. Throws FileError.
Comparison compare_points(const std::string& a, const std::string& b,
                          const std::optional<Vector3>& distance, Tolerance tolerance,
                          const Warn& warn);

}  // namespace gpuimg
