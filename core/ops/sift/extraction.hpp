#pragma once

#include <atomic>

#include "core/ops/sift/sift.hpp"

namespace gpuimg {

// Throws Error for a picture that does not fit in memory. A run's searches share `has_named_keep`,
// so that one warning does.
std::unique_ptr<FeatureSearch> make_sift_search(const SiftOptions& options, const Step& step,
                                                std::atomic<bool>& has_named_keep);

}  // namespace gpuimg
