#pragma once

#include <numeric>

#include "core/image/extent.hpp"

namespace gpuimg {

// A step in file order that takes about `count` voxels, and does not line up with rows or planes.
inline Index sample_stride(Extent extent, Index count) {
  Index stride = ceil_div(extent.voxels(), count);
  while (std::gcd(stride, extent.x * extent.y) != 1) ++stride;
  return stride;
}

}  // namespace gpuimg
