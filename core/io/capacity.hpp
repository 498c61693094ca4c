#pragma once

#include "core/io/format.hpp"

// An image held against what a format can store.
namespace gpuimg {

PixelType nearest_type(const Capacity& holds, PixelType wanted);
// Throws Error for values that the format has no room for.
void check_capacity(const Format& format, const ImageInfo& info);
// For what stands beside the values.
void warn_of_losses(const Format& format, const ImageInfo& info, const Warn& warn);

}  // namespace gpuimg
