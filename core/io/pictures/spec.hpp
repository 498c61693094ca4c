#pragma once

#include <OpenImageIO/imageio.h>

#include "core/io/format.hpp"

// Translates between our description of a picture and OpenImageIO's.
namespace gpuimg {

// OpenImageIO's name for the plug-in. Asking by this name keeps it from interpreting file names.
std::string plugin_name(const Format& format);

OIIO::TypeDesc type_desc(PixelType type);
ImageInfo info_from_spec(const OIIO::ImageSpec& spec);
OIIO::ImageSpec spec_from_info(const ImageInfo& info);

}  // namespace gpuimg
