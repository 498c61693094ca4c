#pragma once

#include <vector>

#include "core/cpu/weighted_sum.hpp"
#include "core/ops/convolve/correlation.hpp"

namespace gpuimg {

// A kernel applied to rows that lie anywhere in memory. Zero taps cost nothing and spread no NaN.
class LineFilter {
 public:
  static constexpr Index most_outputs = 4;

  explicit LineFilter(const Taps& taps);

  // Makes consecutive output rows. Tap (x, y, z) of output k reads lines[(k + y) × depth + z] + x.
  // How many rows are made at once changes no byte. `rows` is scratch.
  void apply(const float* const* lines, Index width, std::span<float* const> outs,
             std::vector<const float*>& rows) const;

 private:
  struct Place {
    Index line, x;
  };
  static void locate(const std::vector<Place>& places, const float* const* lines,
                     std::vector<const float*>& rows);

  Index depth_;
  std::vector<float> weights_;
  std::vector<Place> places_;
  std::vector<SharedTap> shared_taps_;  // Empty where four outputs gain nothing together.
  std::vector<Place> shared_places_;
};

}  // namespace gpuimg
