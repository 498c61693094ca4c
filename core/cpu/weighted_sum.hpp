#pragma once

#include <array>
#include <span>

#include "core/image/extent.hpp"

namespace gpuimg {

// Longer sums are made in parts, or their rounding would pass convolve's error bound.
inline constexpr std::size_t taps_per_part = 256;

// out[x] = Σ weights[i] × rows[i][x] for x in `columns`, summed in the order of i.
void weighted_sum(std::span<const float> weights, const float* const* rows, Range columns,
                  float* out);

// One input row's weights in four outputs. Bit k of `used` says that output k has the tap.
struct SharedTap {
  std::array<float, 4> weights{};
  unsigned used = 0;
};

// The same for four outputs of one part each, which share their loads. Returns the columns done:
// all, or none where there are too few to fill its vectors.
Index four_weighted_sums(std::span<const SharedTap> taps, const float* const* rows, Index width,
                         float* const* outs);

}  // namespace gpuimg
