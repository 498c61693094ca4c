#include "cuda/host_pages.cuh"

#include <cuda_runtime.h>

#include "core/base/memory.hpp"
#include "core/base/parallel.hpp"

namespace gpuimg::cuda {
namespace {

// Smaller blocks share pages with others; larger ones would lock too much of the machine.
constexpr Index least_pinned = Index{4} << 20, most_pinned = Index{2} << 30;

// The driver would fault them in one by one, and hold up every other thread's calls meanwhile.
void touch_pages(std::byte* data, Index bytes) {
  constexpr Index huge_page = Index{2} << 20;
  parallel_ranges(ceil_div(bytes, huge_page), huge_page, [&](Range pages) {
    for (Index page = pages.begin; page < pages.end; ++page) data[page * huge_page] = {};
  });
}

}  // namespace

HostPages::HostPages(Index limit)
    : pool_(
          limit, [this](Index bytes) { return acquire(bytes); },
          [this](std::byte* data) { release(data); }, MemoryPool::Place::host) {}

std::byte* HostPages::acquire(Index bytes) {
  HostMemory memory = allocate_host(bytes);
  if (bytes >= least_pinned && bytes <= most_pinned) {
    touch_pages(memory.get(), bytes);
    const std::scoped_lock lock(mutex_);
    large_[memory.get()] = {bytes};
  }
  return memory.release();
}

void HostPages::release(std::byte* data) {
  const std::scoped_lock lock(mutex_);
  if (const auto block = large_.extract(data); block && block.mapped().is_pinned) {
    cudaHostUnregister(data);
  }
  FreeHostMemory{}(data);
}

bool HostPages::pin(const void* data) {
  const std::scoped_lock lock(mutex_);
  const auto* inside = static_cast<const std::byte*>(data);
  const auto after = large_.upper_bound(inside);
  if (after == large_.begin()) return false;
  auto& [start, block] = *std::prev(after);
  if (inside >= start + block.bytes) return false;
  if (!block.is_pinned) {
    block.is_pinned = cudaHostRegister(start, block.bytes, cudaHostRegisterDefault) == cudaSuccess;
    cudaGetLastError();  // Pageable memory is only slower.
  }
  return block.is_pinned;
}

}  // namespace gpuimg::cuda
