#include "core/base/memory.hpp"

#include <fmt/core.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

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

void return_freed_memory_at_once() {
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  // Blosc takes and frees its room for each chunk, and should get the same pages back.
  mallopt(M_TRIM_THRESHOLD, 2 << 20);
}

void ReturnToPool::operator()(std::byte* data) const {
  const std::scoped_lock lock(pool->mutex_);
  pool->spares_.push_back({data, bytes});
  pool->spare_bytes_ += bytes;
  pool->used_bytes_ -= bytes;
  pool->shrink_spares_to(pool->allowance() - pool->used_bytes_);
}

MemoryPool::MemoryPool(Index limit, Acquire acquire, Release release, Place place)
    : limit_(limit), place_(place), acquire_(std::move(acquire)), release_(std::move(release)) {}

MemoryPool::MemoryPool(Index limit)
    : MemoryPool(
          limit, [](Index bytes) { return allocate_host(bytes).release(); }, FreeHostMemory{},
          Place::host) {}

MemoryPool::~MemoryPool() { shrink_spares_to(0); }

Buffer MemoryPool::allocate(Index bytes) {
  bytes = std::max<Index>(bytes, 1);
  const std::scoped_lock lock(mutex_);
  const auto spare = std::find_if(spares_.begin(), spares_.end(), [&](const Block& block) {
    return block.bytes >= bytes && block.bytes <= bytes + bytes / 16;
  });
  Block block{nullptr, bytes};
  if (spare != spares_.end()) {
    block = *spare;
    spares_.erase(spare);
    spare_bytes_ -= block.bytes;
  } else {
    const Index needed = used_bytes_ + bytes;
    if (share_ < 1 && needed > allowance()) throw OutOfMemory("it needs more than its share");
    shrink_spares_to(std::min(allowance(), 2 * std::max(peak_bytes_, needed)) - needed);
    try {
      block.data = acquire_(bytes);
    } catch (const OutOfMemory&) {
      shrink_spares_to(0);
      block.data = acquire_(bytes);
    }
  }
  used_bytes_ += block.bytes;
  peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  most_held_ = std::max(most_held_, used_bytes_ + spare_bytes_);
  return Buffer(block.data, {this, block.bytes});
}

void MemoryPool::set_share(double share) {
  const std::scoped_lock lock(mutex_);
  share_ = share;
  shrink_spares_to(allowance() - used_bytes_);
}

Index MemoryPool::allowance() const {
  // A pool without a limit has the largest Index, which does not come back from a double.
  return share_ < 1 ? static_cast<Index>(static_cast<double>(limit_) * share_) : limit_;
}

void MemoryPool::release_spares() {
  const std::scoped_lock lock(mutex_);
  shrink_spares_to(0);
}

void MemoryPool::shrink_spares_to(Index bytes) {
  for (; !spares_.empty() && spare_bytes_ > bytes; spares_.pop_front()) {
    release_(spares_.front().data);
    spare_bytes_ -= spares_.front().bytes;
  }
}

}  // namespace gpuimg
