#pragma once

#include "core/io/format.hpp"

namespace gpuimg {

std::unique_ptr<Reader> open_mrc(const ReadRequest& request);
std::unique_ptr<Writer> create_mrc(const WriteRequest& request);

}  // namespace gpuimg
