#pragma once

#include <atomic>
#include <cstdint>

#include "core/image/extent.hpp"

namespace gpuimg {

// A maximum that all threads share. Most find it high enough already, and only read.
// NOLINTNEXTLINE(readability-non-const-parameter)
GPUIMG_HOST_DEVICE inline void raise_to(std::uint32_t* maximum, std::uint32_t value) {
#ifdef __CUDA_ARCH__
  if (*maximum < value) atomicMax(maximum, value);
#else
  const std::atomic_ref shared(*maximum);
  for (std::uint32_t seen = shared.load(std::memory_order_relaxed);
       seen < value && !shared.compare_exchange_weak(seen, value, std::memory_order_relaxed);) {
  }
#endif
}

}  // namespace gpuimg
