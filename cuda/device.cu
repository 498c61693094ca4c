#include "cuda/device.cuh"

#include <algorithm>
#include <cstring>
#include <limits>
#include <string>

#include "core/base/error.hpp"

namespace gpuimg::cuda {
namespace {

cudaDeviceProp select(int index) {
  GPUIMG_CUDA_CHECK(cudaSetDevice(index));
  cudaDeviceProp properties{};
  GPUIMG_CUDA_CHECK(cudaGetDeviceProperties(&properties, index));
  return properties;
}

// Leaves room for kernels that are loaded later, for cuFFT's tables, and for other programs.
Index usable_memory(Index limit) {
  std::size_t free = 0, total = 0;
  GPUIMG_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  const auto usable = static_cast<Index>(free / 8 * 7);
  return limit > 0 ? std::min(limit, usable) : usable;
}

std::byte* allocate(Index bytes) {
  void* data = nullptr;
  GPUIMG_CUDA_CHECK(cudaMalloc(&data, bytes));
  return static_cast<std::byte*>(data);
}

Stream make_stream(int priority) {
  cudaStream_t stream = nullptr;
  GPUIMG_CUDA_CHECK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority));
  return Stream(stream);
}

}  // namespace

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  GPUIMG_CUDA_CHECK(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next input's first launch would report this error again.
  if (status == cudaErrorMemoryAllocation) {
    throw OutOfMemory(
        "the GPU is out of memory; end other programs that use it, or give --backend cpu");
  }
  throw Error(std::string("CUDA failed: ") + cudaGetErrorString(status) + " in " + call +
              "; try --backend cpu");
}

Device::Device(int index, Index memory_limit)
    : index_(index),
      properties_(select(index)),
      stream_(make_stream(-1)),
      current_(stream_.get()),
      fork_(make_event(cudaEventDisableTiming)),
      memory_(
          usable_memory(memory_limit), allocate,
          [this](std::byte* data) {
            // cudaFree() would wait too, but would hold up other threads' copies meanwhile.
            cudaStreamSynchronize(stream_.get());
            cudaFree(data);
          },
          MemoryPool::Place::device) {
  Pinned* pinned = nullptr;
  GPUIMG_CUDA_CHECK(cudaHostAlloc(&pinned, sizeof(Pinned), cudaHostAllocMapped));
  pinned_.reset(pinned);
}

void Device::wait() const { GPUIMG_CUDA_CHECK(cudaStreamSynchronize(stream())); }

void Device::aside(const std::function<void()>& work) {
  Stream& side = side_streams_[asides_++ % side_streams_.size()];
  if (!side) side = make_stream(0);
  GPUIMG_CUDA_CHECK(cudaEventRecord(fork_.get(), stream_.get()));
  GPUIMG_CUDA_CHECK(cudaStreamWaitEvent(side.get(), fork_.get()));
  current_ = side.get();
  try {
    work();
  } catch (...) {
    current_ = stream_.get();
    join();
    throw;
  }
  current_ = stream_.get();
}

void Device::join() {
  for (std::size_t i = 0; i < std::min(asides_, side_streams_.size()); ++i) {
    GPUIMG_CUDA_CHECK(cudaEventRecord(fork_.get(), side_streams_[i].get()));
    GPUIMG_CUDA_CHECK(cudaStreamWaitEvent(stream_.get(), fork_.get()));
  }
  asides_ = 0;
}

// Small copies are quickest through pinned memory.
void Device::download(const void* source, void* host, Index bytes) const {
  void* const target = bytes <= staging_bytes ? pinned_->staging : host;
  if (target == host) wait();  // A copy to pageable memory would wait inside the driver.
  GPUIMG_CUDA_CHECK(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToHost, stream()));
  wait();
  if (target != host) std::memcpy(host, target, bytes);
}

Buffer Device::zeros(Index bytes) {
  Buffer buffer = memory_.allocate(bytes);
  GPUIMG_CUDA_CHECK(cudaMemsetAsync(buffer.get(), 0, bytes, stream()));
  return buffer;
}

int* Device::lower_flag() {
  pinned_->flag = 0;
  return &pinned_->flag;
}

bool Device::wait_for_flag() const {
  wait();
  return pinned_->flag != 0;
}

unsigned Device::grid_of(Index blocks) {
  if (blocks > std::numeric_limits<int>::max()) {
    throw Error("the block has too many rows for one GPU launch; give a smaller --memory");
  }
  return static_cast<unsigned>(blocks);
}

}  // namespace gpuimg::cuda
