#pragma once

#include <OpenImageIO/imageio.h>

#include "core/image/image_info.hpp"

// Translates between OpenImageIO's attributes and the EXIF, XMP and IPTC blocks that JPEG uses.
namespace gpuimg {

// Adds blocks to `info`, which has its orientation already.
void encode_photo_blocks(OIIO::ImageSpec facts, ImageInfo& info);

// A malformed block gives the attributes that could be read.
OIIO::ImageSpec decode_photo_blocks(const ImageInfo& info);

}  // namespace gpuimg
