#pragma once

#include "core/base/parallel.hpp"

namespace gpuimg {

// A step may overload this with a faster loop.
template <class Step>
void apply_to_row(const Step& step, Index y, Index z) {
  for (Index x = 0; x < step.extent().x; ++x) step(x, y, z);
}

// Calls step(x, y, z) on all threads for every voxel of step.extent().
template <class Step>
void for_each_voxel(const Step& step) {
  const Extent extent = step.extent();
  parallel_ranges(extent.rows(), 4 * extent.x, [&](Range rows) {
    const Step own = step;  // A copy, which no store can alias.
    for (Index row = rows.begin; row < rows.end; ++row)
      apply_to_row(own, row % extent.y, row / extent.y);
  });
}

}  // namespace gpuimg
