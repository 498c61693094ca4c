#pragma once

#include "core/ops/sift.hpp"

namespace gpuimg {

// Throws Error for a picture that does not fit in memory.
std::unique_ptr<Extraction> make_sift_extraction(const SiftOptions& options, const Subject& subject,
                                                 Backend& backend);

}  // namespace gpuimg
