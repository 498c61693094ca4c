#pragma once

#include "core/backend/backend.hpp"

namespace gpuimg {

// Both throw BackendUnavailable, with the reason, where there is no usable GPU.
std::unique_ptr<Backend> make_cuda_backend(const BackendOptions& options);
std::vector<GpuSummary> list_gpus();

}  // namespace gpuimg
