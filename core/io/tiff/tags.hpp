#pragma once

#include "core/image/image_info.hpp"
#include "core/io/tiff/directory.hpp"

// The tags that travel in ImageInfo::metadata: profile, orientation, resolution and min-is-white.
namespace gpuimg {

void read_carried_tags(const TiffHandle& tiff, ImageInfo& info);
// Orientation and resolution, which every page repeats.
void write_carried_tags(Directory& page, const ImageInfo& info);

}  // namespace gpuimg
