#pragma once

#include "core/io/format.hpp"

// NumPy's .npy, versions 1 to 3.
namespace gpuimg {

std::unique_ptr<Reader> open_npy(const ReadRequest& request);
std::unique_ptr<Writer> create_npy(const WriteRequest& request);

}  // namespace gpuimg
