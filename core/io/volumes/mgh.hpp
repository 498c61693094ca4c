#pragma once

#include "core/io/format.hpp"

// FreeSurfer's volumes.
namespace gpuimg {

std::unique_ptr<Reader> open_mgh(const ReadRequest& request);
std::unique_ptr<Writer> create_mgh(const WriteRequest& request);

}  // namespace gpuimg
