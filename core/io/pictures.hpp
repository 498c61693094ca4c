#pragma once

#include "core/io/format.hpp"

// The formats of OpenImageIO, whose module is loaded by the first call.
namespace gpuimg {

std::unique_ptr<Reader> open_picture(const ReadRequest& request);
std::unique_ptr<Writer> create_picture(const WriteRequest& request);

}  // namespace gpuimg
