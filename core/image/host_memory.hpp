#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

#include "core/image/extent.hpp"

namespace gpuimg {

struct FreeHostMemory {
  void operator()(std::byte* data) const { std::free(data); }
};
using HostMemory = std::unique_ptr<std::byte[], FreeHostMemory>;

// Aligned for any vector load and not cleared, so pages cost nothing until they are written.
HostMemory allocate_host(Index bytes);

// The machine's memory, or less under a control group's limit (Slurm, containers).
Index available_host_memory();

}  // namespace gpuimg
