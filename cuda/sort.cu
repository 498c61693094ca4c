#include "cuda/sort.cuh"

#include <cub/block/block_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>

// For a short list, launches are what costs. Merging eight ways at once takes a third of
// the passes of CUB's device sorts, and one launch for each.
namespace gpuimg::cuda {
namespace {

constexpr int tile_threads = 512, keys_per_thread = 7, tile = tile_threads * keys_per_thread;
constexpr int ways = 8, merge_threads = 256;

__global__ void __launch_bounds__(tile_threads)
    sort_tiles_kernel(const SortKey* in, Index count, SortKey* out) {
  using Sort = cub::BlockMergeSort<SortKey, tile_threads, keys_per_thread>;
  __shared__ Sort::TempStorage storage;
  const Index first = Index{blockIdx.x} * tile + threadIdx.x * keys_per_thread;
  SortKey keys[keys_per_thread];
#pragma unroll
  for (int i = 0; i < keys_per_thread; ++i)
    keys[i] = first + i < count ? in[first + i] : ~SortKey{0};
  Sort(storage).Sort(keys, std::less<SortKey>{});
#pragma unroll
  for (int i = 0; i < keys_per_thread; ++i) {
    if (first + i < count) out[first + i] = keys[i];
  }
}

// A key's new place is the number of smaller keys in the sorted stretches of its group.
__global__ void __launch_bounds__(merge_threads)
    merge_kernel(const SortKey* in, Index count, Index stretch, SortKey* out) {
  const Index index = Index{blockIdx.x} * merge_threads + threadIdx.x;
  if (index >= count) return;
  const SortKey key = in[index];
  const Index group = index / (ways * stretch) * (ways * stretch);
  const SortKey* starts[ways];  // Keys count from 1.
  unsigned lengths[ways], smaller[ways] = {};
#pragma unroll
  for (int way = 0; way < ways; ++way) {
    const Index first = min(group + way * stretch, count);
    starts[way] = in + first - 1;
    lengths[way] = min(count - first, stretch);
  }
  for (unsigned step = 1U << (63 - __clzll(stretch)); step > 0; step /= 2) {
#pragma unroll
    for (int way = 0; way < ways; ++way) {
      const unsigned more = min(smaller[way] + step, lengths[way]);
      if (__ldg(starts[way] + more) < key) smaller[way] = more;
    }
  }
  Index place = group;
#pragma unroll
  for (int way = 0; way < ways; ++way) place += smaller[way];
  out[place] = key;
}

void radix_sort(Device& device, std::span<SortKey> keys, SortKey* spare, Range bits) {
  cub::DoubleBuffer<SortKey> buffers(keys.data(), spare);
  std::size_t bytes = 0;
  const auto run = [&](void* work) {
    GPUIMG_CUDA_CHECK(cub::DeviceRadixSort::SortKeys(work, bytes, buffers,
                                                     static_cast<unsigned>(keys.size()), bits.begin,
                                                     bits.end, device.stream()));
  };
  run(nullptr);
  run(device.memory().allocate(bytes).get());
  if (buffers.Current() == keys.data()) return;
  GPUIMG_CUDA_CHECK(cudaMemcpyAsync(keys.data(), spare, keys.size_bytes(), cudaMemcpyDeviceToDevice,
                                    device.stream()));
}

}  // namespace

void sort(Device& device, std::span<SortKey> keys, Range bits) {
  const Index count = std::ssize(keys);
  if (count < 2) return;
  const Buffer spare = device.memory().allocate(count * Index{sizeof(SortKey)});
  if (count > tile * ways * ways) return radix_sort(device, keys, as<SortKey>(spare), bits);
  SortKey *sorted = keys.data(), *other = as<SortKey>(spare);
  for (Index stretch = tile; stretch < count; stretch *= ways) std::swap(sorted, other);
  device.launch(sort_tiles_kernel, ceil_div(count, tile), tile_threads, 0, keys.data(), count,
                sorted);
  for (Index stretch = tile; stretch < count; stretch *= ways) {
    device.launch(merge_kernel, ceil_div(count, merge_threads), merge_threads, 0, sorted, count,
                  stretch, other);
    std::swap(sorted, other);
  }
}

}  // namespace gpuimg::cuda
