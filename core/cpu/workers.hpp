#pragma once

#include <algorithm>

#include "core/base/memory.hpp"

namespace gpuimg {

// How many threads may each hold `bytes` of scratch. Memory is planned for that many, whatever the
// real number, or --threads would change the blocks, and with them an FFT's rounding.
inline Index affordable_workers(const MemoryPool& memory, Index bytes) {
  return std::clamp<Index>(memory.limit() / 4 / std::max<Index>(bytes, 1), 1, 256);
}

}  // namespace gpuimg
