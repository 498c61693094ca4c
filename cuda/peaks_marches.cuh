#pragma once

#include "core/ops/peaks/peak_scan.hpp"
#include "cuda/device.cuh"

namespace gpuimg::cuda {

inline constexpr int strip_width = 4 * warp_size;
inline constexpr int strip_rows = 4;

// In marking, a warp marches along z with a strip, through `depth` planes. Its word of
// PeakScan::hints has a bit for each of them. Where that is clear, no candidate has an equal in the
// plane before or after; it never is in a block's last plane, or without a radius along z.
struct Marches {
  unsigned across, down, depth, deep;

  explicit Marches(Extent extent)
      : across(ceil_div(extent.x, strip_width)), down(ceil_div(extent.y, strip_rows)) {
    // Deep marches read fewer planes twice, but there must be enough of them to fill the chip.
    depth = std::clamp<Index>(extent.z * across * down / 8192, 4, word_bits);
    deep = ceil_div(extent.z, depth);
  }

  Index count() const { return Index{across} * down * deep; }
  __device__ Index through(Offset p) const {
    return (Index{static_cast<unsigned>(p.z) / depth} * down + p.y / strip_rows) * across +
           p.x / strip_width;
  }
  __device__ bool may_tie(const PeakScan& scan, Offset p) const {
    return (scan.hints[through(p)] >> static_cast<unsigned>(p.z) % depth & 1) != 0;
  }
};

}  // namespace gpuimg::cuda
