#pragma once

#include <algorithm>
#include <bit>

#include "cuda/device.cuh"

namespace gpuimg::cuda {

inline constexpr int voxelwise_threads = 256;
inline constexpr int voxelwise_rows = 4;  // For each thread.

template <class Visit>
__global__ void __launch_bounds__(voxelwise_threads)
    for_each_voxel_kernel(BlockGrid grid, Extent extent, int width_bits, Visit visit) {
  const Offset block = grid.block();
  const Index x = (block.x << width_bits) + (threadIdx.x & ((1 << width_bits) - 1));
  const Index top =
      (block.y * (voxelwise_threads >> width_bits) + (threadIdx.x >> width_bits)) * voxelwise_rows;
  if (x >= extent.x) return;
#pragma unroll
  for (int i = 0; i < voxelwise_rows; ++i) {
    if (top + i < extent.y) visit(x, top + i, block.z);
  }
}

// Calls visit(x, y, z) on the device for every voxel. Blocks are as narrow as the rows are.
template <class Visit>
void for_each_voxel(const Device& device, Extent extent, const Visit& visit) {
  const auto width = static_cast<unsigned>(std::min<Index>(extent.x, voxelwise_threads / 2));
  const int width_bits = std::bit_width(width - 1);
  const BlockGrid grid(extent, 1 << width_bits, (voxelwise_threads >> width_bits) * voxelwise_rows);
  device.launch(for_each_voxel_kernel<Visit>, grid.count, voxelwise_threads, 0, grid, extent,
                width_bits, visit);
}

}  // namespace gpuimg::cuda
