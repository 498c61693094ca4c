#pragma once

#include <string>

#include "core/base/error.hpp"
#include "core/ops/convolve/kernel.hpp"

namespace gpuimg {

// Rows of numbers as NumPy, ImageJ, MATLAB or a spreadsheet saves them. Both throw UsageError,
// without the file's name, for whatever could be read in two ways.
Kernel parse_kernel_file(std::string text, const Warn& warn);

// "1 2 1; 2 4 2; 1 2 1".
Kernel parse_inline_kernel(std::string text);

}  // namespace gpuimg
