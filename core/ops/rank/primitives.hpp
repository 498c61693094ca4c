#pragma once

#include <cstdint>
#include <limits>
#include "core/ops/convolve/border.hpp"

namespace gpuimg {

// Copies a block with a margin, so that the medians need not think of borders.
struct ExtendBlock {
  View<const float> in;
  View<float> out;
  Window window;
  std::uint32_t frames = 1;  // They follow each other along z, and each gets a margin.

  constexpr Extent extent() const { return out.extent; }
  GPUIMG_HOST_DEVICE void operator()(Index x, Index y, Index z) const {
    const auto depth = static_cast<std::uint32_t>(out.extent.z) / frames;
    const Index frame = static_cast<std::uint32_t>(z) / depth;
    View<const float> own = in;
    own.extent.z = static_cast<std::uint32_t>(in.extent.z) / frames;
    own.data += frame * own.extent.z * in.plane;
    const float* row =
        extended_row(own, y + window.origin.y, z - frame * depth + window.origin.z, window.border);
    // Adding 0 turns −0 into 0, so that equal values have equal bytes.
    out.row(y, z)[x] = extended_value(row, x + window.origin.x, in.extent.x, window) + 0.0F;
  }
};

// The median of each box. Output (0, 0, 0) has the box at the first corner of `in`.
struct Medians {
  // `in` has room for whole tiles of outputs.
  static constexpr int tile = 4;

  View<const float> in;
  View<float> out;
  Offset radius;
  std::uint32_t depth = 1;  // Of one frame of `out`.

  constexpr const float* corner(Index x, Index y, Index z) const {
    return in.row(y, z + static_cast<std::uint32_t>(z) / depth * 2 * radius.z) + x;
  }
};

// The largest of sign × value within `radius` along x or y, times the sign. NaN and what lies
// beyond the border are left out.
struct LineExtremes {
  static constexpr int widest_radius = 75;

  View<const float> in;
  View<float> out;  // As large as `in` along the other axes.
  bool is_along_x = false;
  Index first = 0;  // Where the first output lies in `in`.
  int radius = 1;
  float sign = 1;
  // Only along x: the opposite extremes are taken first, which saves an opening one trip through
  // memory.
  bool is_opening = false;
  // If it is given, the result is its distance from these values instead. It lies as `out` does.
  View<const float> original;

  constexpr int reach() const { return is_opening ? 2 * radius : radius; }
  constexpr float first_sign() const { return is_opening ? -sign : sign; }
  constexpr float distance(float largest, float from) const { return sign * from - largest + 0.0F; }
};

class RankPrimitives {
 public:
  virtual ~RankPrimitives() = default;

  virtual void extend(const ExtendBlock& step) = 0;
  virtual void take_medians(const Medians& job) = 0;
  virtual void take_extremes(const LineExtremes& pass) = 0;
};

}  // namespace gpuimg
