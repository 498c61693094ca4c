#pragma once

#include "core/ops/sift/sift.hpp"

namespace gpuimg {

// Throws Error for a picture that does not fit in memory.
std::unique_ptr<FeatureSearch> make_sift_search(const SiftOptions& options, const Step& step);

}  // namespace gpuimg
