#pragma once

#include "core/image/memory_pool.hpp"
#include "core/image/view.hpp"

namespace gpuimg {

// Values with no padding, which own their memory in a back end.
template <class T>
struct Grid {
  Buffer memory;
  View<T> view;

  Grid() = default;
  Grid(MemoryPool& pool, Extent extent)
      : memory(pool.allocate(bytes(extent))),
        view{as<T>(memory), extent, extent.x, extent.x * extent.y} {}

  static Index bytes(Extent extent) { return extent.voxels() * Index{sizeof(T)}; }
};

}  // namespace gpuimg
