#pragma once

#include "core/image/image_info.hpp"
#include "core/io/tiff/handle.hpp"

// The tags that travel in ImageInfo::metadata: profile, orientation, resolution and min-is-white.
namespace gpuimg {

void read_carried_tags(const TiffHandle& tiff, ImageInfo& info);
void write_carried_tags(TiffHandle& tiff, const ImageInfo& info, bool first_page);

}  // namespace gpuimg
