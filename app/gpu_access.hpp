#pragma once

#include "core/backend/backend.hpp"

namespace gpuimg {

// The CUDA back end, or in a build without nvcc the reason why there is none.
GpuAccess gpu_access();

}  // namespace gpuimg
