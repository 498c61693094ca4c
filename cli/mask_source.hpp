#pragma once

#include "core/error.hpp"
#include "core/ops/fft_filter.hpp"

namespace gpuimg {

// Integers are scaled so that their type's maximum is 1. Throws UsageError for a file that cannot
// be opened.
GainMask load_mask(const std::string& path, const Warn& warn);

}  // namespace gpuimg
