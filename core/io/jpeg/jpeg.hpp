#pragma once

#include "core/io/format.hpp"

// JPEG through libjpeg, which spares photographs the loading of OpenImageIO.
namespace gpuimg {

// Hands all but 8-bit grey, YCbCr and RGB JPEG to open_picture().
std::unique_ptr<Reader> open_jpeg(const ReadRequest& request);
std::unique_ptr<Writer> create_jpeg(const WriteRequest& request);

}  // namespace gpuimg
