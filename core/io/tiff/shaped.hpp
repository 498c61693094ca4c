#pragma once

#include "core/io/tiff/stack.hpp"

namespace gpuimg {

// Gives a plain stack the axes of tifffile's description, {"shape": [...], "axes": "..."}, if it
// has one.
void apply_shape(const TiffHandle& tiff, TiffStack& stack, const Warn& warn);

}  // namespace gpuimg
