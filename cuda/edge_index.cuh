#pragma once

#include "core/ops/convolve/border.hpp"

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

// An entry of the table that load_column() takes. A row of fill gets any real row.
__device__ __forceinline__ Index row_byte_offset(const View<const float>& in, Index y, Index z,
                                                 Border border) {
  return max(row_offset(in, y, z, border), Index{0}) * Index{sizeof(float)};
}

// Hands put(i, fill) those of the voxels (x, y + i × Step, z) that lie outside, for i below Count.
template <int Count, int Step, class Put>
__device__ __forceinline__ void fill_beyond_edges(const View<const float>& in, const Window& window,
                                                  Offset first, Put put) {
  const auto within = [](Index row) {
    return static_cast<int>(min(max(row, Index{0}), Index{Count * Step}));
  };
  const bool all = first.x < 0 || first.x >= in.extent.x || first.z < 0 || first.z >= in.extent.z;
  const int begin = within(-first.y), end = all ? 0 : within(in.extent.y - first.y);
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (i * Step < begin || i * Step >= end) put(i, window.fill);
  }
}

// Hands put(i, value) the extended input at (x, top + i × Step, z), for i below Count. A block
// works the rows' offsets out once, so that a load at an edge costs no more than one inside.
template <int Count, int Step, class Put>
__device__ __forceinline__ void load_column(const View<const float>& in, const Window& window,
                                            Offset first, const Index* row_offsets, Put put) {
  const Index x = edge_index(first.x, in.extent.x, window.border);
  const auto* column = reinterpret_cast<const char*>(in.data + max(x, Index{0}));
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    put(i, __ldg(reinterpret_cast<const float*>(column + row_offsets[i * Step])));
  }
  if (window.border == Border::constant) fill_beyond_edges<Count, Step>(in, window, first, put);
}

// Tiles multiply by every tap, zeros and padding too, and 0 × NaN would spread a NaN too far. So a
// thread that finds one among its results makes them again slowly, in the same order, without the
// zeros. This finds it for one operation a result.
struct NanWatch {
  float probe = 0;
  __device__ void see(float4 four) {
    probe = fmaf((four.x + four.y) + (four.z + four.w), 0.0F, probe);
  }
  __device__ bool saw_non_finite() const { return probe != probe; }
};

}  // namespace gpuimg::cuda
