#pragma once

#include "core/kernels/border.hpp"

namespace gpuimg::cuda {

// Out of line: its 64-bit division would swell every unrolled loop, for the few voxels that need
// it.
static __device__ __noinline__ Index index_beyond_edge(Index i, Index n, Border border) {
  return border_index(i, n, border);
}

// border_index() for kernels.
__device__ __forceinline__ Index edge_index(Index i, Index n, Border border) {
  if (i >= 0 && i < n) return i;
  if (border == Border::nearest) return i < 0 ? 0 : n - 1;
  return index_beyond_edge(i, n, border);
}

// Values from in.data to row (y, z) of the extended input, or `outside`.
__device__ __forceinline__ Index row_offset(const View<const float>& in, Index y, Index z,
                                            Border border) {
  y = edge_index(y, in.extent.y, border);
  z = edge_index(z, in.extent.z, border);
  return y == outside || z == outside ? outside : z * in.plane + y * in.pitch;
}

__device__ __forceinline__ float extended_at(const View<const float>& in, const Window& window,
                                             Index x, Index y, Index z) {
  const Index row = row_offset(in, y, z, window.border);
  x = edge_index(x, in.extent.x, window.border);
  return row == outside || x == outside ? window.fill : in.data[row + x];
}

// Tiles multiply by every tap, zeros and padding too, and 0 × NaN would spread a NaN too far. So a
// thread that finds one among its results makes them again slowly, in the same order, without the
// zeros. This finds it for one multiply-add a result.
struct NanWatch {
  float probe = 0;
  __device__ void see(float value) { probe = fmaf(value, 0.0F, probe); }
  __device__ bool saw_non_finite() const { return probe != probe; }
};

}  // namespace gpuimg::cuda
