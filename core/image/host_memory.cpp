#include "core/image/host_memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

#include "core/error.hpp"
#include "core/text.hpp"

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

std::vector<std::filesystem::path> control_groups(std::string_view controller) {
  std::vector<std::filesystem::path> folders;
  std::ifstream groups("/proc/self/cgroup");
  // A line is "4:cpu,cpuacct:/a/b", or "0::/a/b" for v2.
  for (std::string line; std::getline(groups, line);) {
    const auto fields = split(line, ":");
    if (fields.size() < 3 || !fields[2].starts_with('/')) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(split(fields[1], ","), controller) == 0) continue;
    const std::string root = fmt::format("/sys/fs/cgroup/{}", unified ? "" : controller);
    for (std::filesystem::path group = line.substr(line.find('/'));; group = group.parent_path()) {
      folders.emplace_back(root + group.string());
      if (!group.has_relative_path()) break;
    }
  }
  return folders;
}

Index available_host_memory() {
  Index bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::filesystem::path& group : control_groups("memory")) {
    // Above memory.high a process is not killed, but slowed almost to a halt.
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (Index limit = 0; std::ifstream(group / name) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

}  // namespace gpuimg
