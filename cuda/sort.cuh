#pragma once

#include <span>

#include "core/backend/sort_key.hpp"
#include "cuda/device.cuh"

namespace gpuimg::cuda {

// No two keys may be equal.
void sort(Device& device, std::span<SortKey> keys, Range bits);

}  // namespace gpuimg::cuda
