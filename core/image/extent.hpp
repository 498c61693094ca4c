#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define GPUIMG_HOST_DEVICE __host__ __device__
#else
#define GPUIMG_HOST_DEVICE
#endif

#ifdef __CUDA_ARCH__
#define GPUIMG_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define GPUIMG_UNROLL
#else
#define GPUIMG_UNROLL _Pragma("GCC unroll 32")
#endif

namespace gpuimg {

using Index = std::int64_t;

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

// The indices from begin up to, but without, end.
struct Range {
  Index begin = 0, end = 0;

  constexpr Index size() const { return end - begin; }
  constexpr Range moved_by(Index step) const { return {begin + step, end + step}; }
  bool operator==(const Range&) const = default;
};

constexpr Index ceil_div(Index value, Index step) { return (value + step - 1) / step; }
constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }

// Unlike %, never negative.
constexpr Index modulo(Index value, Index period) {
  const Index rest = value % period;
  return rest < 0 ? rest + period : rest;
}

}  // namespace gpuimg
