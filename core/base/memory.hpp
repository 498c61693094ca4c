#pragma once

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "core/base/index.hpp"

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

// For the rest of the process. glibc would else keep freed blocks of up to 32 MiB resident.
void return_freed_memory_at_once();

class MemoryPool;

struct ReturnToPool {
  MemoryPool* pool = nullptr;
  Index bytes = 0;
  void operator()(std::byte* data) const;
};

// Uninitialised memory that goes back to its pool, which must outlive it.
using Buffer = std::unique_ptr<std::byte, ReturnToPool>;

template <class T>
T* as(const Buffer& buffer) {
  return reinterpret_cast<T*>(buffer.get());
}

// Keeps freed blocks for the next block or file, since fresh pages cost more than most kernels.
// It keeps no spare block past its limit, or past twice the most that was ever in use at once.
// A job that runs alone gets what it asks for: its plan may be a little off, and it should finish.
class MemoryPool {
 public:
  using Acquire = std::function<std::byte*(Index bytes)>;  // Throws OutOfMemory.
  using Release = std::function<void(std::byte*)>;

  enum class Place { host, device };

  MemoryPool(Index limit, Acquire acquire, Release release, Place place);
  explicit MemoryPool(Index limit);  // Of host memory.
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool();

  Buffer allocate(Index bytes);
  void release_spares();
  // What jobs plan their blocks for.
  Index limit() const { return limit_; }
  void set_limit(Index bytes) { limit_ = bytes; }
  // While other jobs run, a pool gets only this share of its limit, and throws OutOfMemory past it.
  void set_share(double share);
  Index allowance() const;                        // That share, in bytes.
  Index most_held() const { return most_held_; }  // Spares included.
  bool is_on_host() const { return place_ == Place::host; }

 private:
  friend ReturnToPool;
  struct Block {
    std::byte* data;
    Index bytes;
  };
  void shrink_spares_to(Index bytes);

  Index limit_;
  double share_ = 1;
  Place place_;
  Acquire acquire_;
  Release release_;
  std::mutex mutex_;
  std::list<Block> spares_;  // Oldest first.
  Index spare_bytes_ = 0;
  Index used_bytes_ = 0;
  Index peak_bytes_ = 0;
  Index most_held_ = 0;
};

}  // namespace gpuimg
