#include "core/image/memory_pool.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/image/host_memory.hpp"

namespace gpuimg {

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
  return static_cast<Index>(static_cast<double>(limit_) * share_);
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
