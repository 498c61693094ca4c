#pragma once

#include "core/base/error.hpp"
#include "core/ops/convolve/named_kernels.hpp"

namespace gpuimg {

// A name, a text or image file, or rows typed inline, tried in that order. Throws UsageError.
KernelRecipe load_kernel(const std::string& text, const Warn& warn);

}  // namespace gpuimg
