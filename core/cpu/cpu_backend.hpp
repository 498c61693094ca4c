#pragma once

#include "core/backend/backend.hpp"

namespace gpuimg {

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options);

}  // namespace gpuimg
