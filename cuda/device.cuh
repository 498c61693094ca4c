#pragma once

#include <cuda_runtime.h>

#include <array>
#include <functional>
#include <memory>
#include <type_traits>
#include <vector>

#include "core/base/memory.hpp"
#include "core/image/extent.hpp"

#define GPUIMG_CUDA_CHECK(call) ::gpuimg::cuda::check((call), #call)

namespace gpuimg::cuda {

inline constexpr int warp_size = 32;
inline constexpr unsigned all_lanes = ~0U;

void check(cudaError_t status, const char* call);

// Owns a CUDA handle, which is a pointer, and gives it to `Destroy` in the end.
template <auto Destroy>
struct Destroyer {
  template <class T>
  void operator()(T* handle) const {
    Destroy(handle);
  }
};
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Stream = Owned<cudaStream_t, cudaStreamDestroy>;

Event make_event(unsigned flags);

// One GPU with one main stream. Work goes through that stream, so a pooled buffer may be given back
// while its kernels are still queued: the next user's come after them.
class Device {
 public:
  Device(int index, Index memory_limit);

  int index() const { return index_; }
  const cudaDeviceProp& properties() const { return properties_; }
  cudaStream_t stream() const { return current_; }
  MemoryPool& memory() { return memory_; }
  void wait() const;

  // Sends what `work` launches to a stream of lower priority, after all main work so far. The main
  // stream waits for those streams at join(), and no buffer that they use may be freed before.
  void aside(const std::function<void()>& work);
  void join();

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), Index blocks, int threads, std::size_t shared_bytes,
              const Arguments&... arguments) const {
    kernel<<<grid_of(blocks), threads, shared_bytes, stream()>>>(arguments...);
    GPUIMG_CUDA_CHECK(cudaGetLastError());
  }

  template <class T>
  Buffer upload(const std::vector<T>& values) {
    const auto bytes = values.size() * sizeof(T);
    Buffer buffer = memory_.allocate(static_cast<Index>(bytes));
    // From pageable memory, the call returns only once it has taken the values.
    GPUIMG_CUDA_CHECK(
        cudaMemcpyAsync(buffer.get(), values.data(), bytes, cudaMemcpyHostToDevice, stream()));
    return buffer;
  }

  Buffer zeros(Index bytes);

  // These wait for all work so far.
  void download(const void* source, void* host, Index bytes) const;
  template <class T>
  T read(const T* value) const {
    T copy;
    download(value, &copy, sizeof copy);
    return copy;
  }

  // Host memory that a kernel can fill, to be read after wait() and before the next download().
  template <class T>
  T* mailbox() const {
    static_assert(sizeof(T) <= staging_bytes);
    return reinterpret_cast<T*>(pinned_->staging);
  }

  // A word of host memory that kernels can set, so that reading it costs no copy.
  int* lower_flag();
  bool wait_for_flag() const;

 private:
  static constexpr Index staging_bytes = 1 << 17;
  struct Pinned {
    std::byte staging[staging_bytes];
    int flag;
  };

  static unsigned grid_of(Index blocks);

  int index_;
  cudaDeviceProp properties_;
  Stream stream_;
  cudaStream_t current_;
  std::array<Stream, 4> side_streams_;
  std::size_t asides_ = 0;  // Since the last join().
  Event fork_;
  Owned<Pinned*, cudaFreeHost> pinned_;
  MemoryPool memory_;
};

// A grid's y and z stop at 65,535, so every grid is one-dimensional and cut up by this.
struct BlockGrid {
  unsigned across = 1, down = 1;
  Index count = 1;

  BlockGrid(Extent out, Index width, Index height)
      : across(ceil_div(out.x, width)),
        down(ceil_div(out.y, height)),
        count(Index{across} * down * out.z) {}

  __device__ Offset block() const {
    const unsigned row = blockIdx.x / across;
    return {blockIdx.x % across, row % down, row / down};
  }
};

}  // namespace gpuimg::cuda
