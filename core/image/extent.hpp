#pragma once

#include <numeric>

#include "core/base/index.hpp"

namespace gpuimg {

// A position or a step in voxels.
struct Offset {
  Index x = 0, y = 0, z = 0;

  constexpr Index& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  constexpr Index operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  bool operator==(const Offset&) const = default;
};

// A size in voxels. x is the fastest axis; a picture has z = 1.
struct Extent {
  Index x = 1, y = 1, z = 1;

  constexpr Index& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  constexpr Index operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  constexpr Index voxels() const { return x * y * z; }
  constexpr Index rows() const { return y * z; }
  bool operator==(const Extent&) const = default;
};

// Number `index` in file order.
constexpr Offset voxel_at(Index index, Extent extent) {
  return {index % extent.x, index / extent.x % extent.y, index / extent.x / extent.y};
}

// A step in file order that takes about `count` voxels, and does not line up with rows or planes.
inline Index sample_stride(Extent extent, Index count) {
  Index stride = ceil_div(extent.voxels(), count);
  while (std::gcd(stride, extent.x * extent.y) != 1) ++stride;
  return stride;
}

}  // namespace gpuimg
