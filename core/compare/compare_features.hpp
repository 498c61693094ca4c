#pragma once

#include <optional>
#include <string>

#include "core/compare/compare_images.hpp"
#include "core/image/features.hpp"

// Two features agree when their positions are within 0.1 pixel, their sizes within 1%, their angles
// within a degree, and their descriptors within 5% of a descriptor's length.
namespace gpuimg {

// Those that pair off one to one, over the larger count. 1 when both are empty.
double share_that_agree(const Features& a, const Features& b);

// `distance` holds other half-axes for the positions, in pixels. Throws FileError.
Comparison compare_features(const std::string& a, const std::string& b,
                            const std::optional<Vector3>& distance);

}  // namespace gpuimg
