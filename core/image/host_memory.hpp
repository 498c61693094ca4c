#pragma once

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "core/image/extent.hpp"

namespace gpuimg {

struct FreeHostMemory {
  void operator()(std::byte* data) const { std::free(data); }
};
using HostMemory = std::unique_ptr<std::byte[], FreeHostMemory>;

// Aligned for any vector load and not cleared, so pages cost nothing until they are written.
HostMemory allocate_host(Index bytes);

// The folders of this process's control group and of all that enclose it, whose limits hold too:
// those of cgroup v2, and those of v1's `controller`.
std::vector<std::filesystem::path> control_groups(std::string_view controller);

// The machine's memory, or less under a control group's limit (Slurm, containers).
Index available_host_memory();

}  // namespace gpuimg
