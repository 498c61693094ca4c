#include "core/image/host_memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

#include "core/error.hpp"

namespace gpuimg {

HostMemory allocate_host(Index bytes) {
  // Huge pages make the first touch of a volume several times cheaper.
  constexpr Index huge_page = Index{2} << 20;
  const Index alignment = bytes >= 2 * huge_page ? huge_page : 128;
  const Index size = round_up(std::max<Index>(bytes, 1), alignment);
  HostMemory memory(static_cast<std::byte*>(std::aligned_alloc(alignment, size)));
  if (!memory) {
    throw OutOfMemory(fmt::format("out of memory for {} MiB; give a smaller --memory", size >> 20));
  }
  if (alignment == huge_page) madvise(memory.get(), size, MADV_HUGEPAGE);
  return memory;
}

Index available_host_memory() {
  Index bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    const std::string root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    // A limit on any enclosing group holds too.
    for (std::filesystem::path group = line.substr(line.find('/'));; group = group.parent_path()) {
      std::ifstream file(root + group.string() +
                         (unified ? "/memory.max" : "/memory.limit_in_bytes"));
      if (Index limit = 0; file >> limit) bytes = std::min(bytes, limit);
      if (!group.has_relative_path()) break;
    }
  }
  return bytes;
}

}  // namespace gpuimg
