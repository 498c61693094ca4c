#include "cuda/sort.cuh"

#include <cub/device/device_merge_sort.cuh>

namespace gpuimg::cuda {

void sort(Device& device, std::span<SortKey> keys) {
  if (keys.size() < 2) return;
  std::size_t bytes = 0;
  const auto call = [&](void* work) {
    GPUIMG_CUDA_CHECK(cub::DeviceMergeSort::SortKeys(work, bytes, keys.data(),
                                                     static_cast<std::uint32_t>(keys.size()),
                                                     std::less<SortKey>{}, device.stream()));
  };
  call(nullptr);
  call(device.memory().allocate(static_cast<Index>(bytes)).get());
}

}  // namespace gpuimg::cuda
