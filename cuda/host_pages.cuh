#pragma once

#include <map>
#include <mutex>

#include "core/base/memory.hpp"

namespace gpuimg::cuda {

// Host memory whose large blocks are pinned when they first cross the bus. Locking huge pages that
// exist costs less than one copy saves, and the pool then hands the same few blocks round.
class HostPages {
 public:
  explicit HostPages(Index limit);

  MemoryPool& pool() { return pool_; }
  // Whether `data` lies in pinned memory now, so that a copy outlasts the call that starts it.
  bool pin(const void* data);

 private:
  struct Block {
    Index bytes = 0;
    bool is_pinned = false;
  };
  std::byte* acquire(Index bytes);
  void release(std::byte* data);

  std::mutex mutex_;
  std::map<std::byte*, Block, std::less<>> large_;
  MemoryPool pool_;
};

}  // namespace gpuimg::cuda
