#pragma once

#include "core/base/error.hpp"
#include "core/image/image_info.hpp"
#include "core/io/jpeg/exif.hpp"
#include "core/io/jpeg/segments.hpp"

// Translates between ImageInfo::metadata and JPEG's APPn and comment segments.
namespace gpuimg::jpeg {

// Passes over what is malformed or unknown.
void read_metadata(const std::vector<Segment>& segments, Resolution jfif, ImageInfo& info);

// All that stands between SOI and the tables, JFIF first. Warns of a block that is too large.
std::vector<Segment> make_metadata(const ImageInfo& info, const Warn& warn);

}  // namespace gpuimg::jpeg
