#pragma once

#include <string_view>

#include "core/base/error.hpp"
#include "core/image/image_info.hpp"

namespace gpuimg {

// The channels that `choice` (a number, a name, or empty for all) picks. Throws Error.
Range pick_channels(const ImageInfo& image, std::string_view choice);

// The one that an operation on grey values takes of those picked, or `luma`. Throws Error.
Index grey_channel(const ImageInfo& image, Range picked);

// Warns where `luma` mixes channels that were measured apart, and only stored as a colour picture.
void warn_of_mixed_channels(const ImageInfo& image, Range picked, const Warn& warn);

// `image` with only that one.
ImageInfo grey_image(const ImageInfo& image, Range picked);

// `image` with only those.
ImageInfo with_channels(ImageInfo image, Range channels);

// "1 (green)".
std::string describe_channel(const ImageInfo& image, Index channel);

}  // namespace gpuimg
