#pragma once

#include <algorithm>

#include "core/ops/convolve/border.hpp"

namespace gpuimg {

// Copies `count` values of the extended `row` (null for all fill), from `first` on.
inline void extend_row(const float* row, Index width, const Window& window, Index first,
                       Index count, float* out) {
  if (row == nullptr) {
    std::fill_n(out, count, window.fill);
    return;
  }
  const Index begin = std::clamp<Index>(-first, 0, count);
  const Index end = std::clamp(width - first, begin, count);
  for (Index i = 0; i < begin; ++i) out[i] = extended_value(row, first + i, width, window);
  if (begin < end) std::copy(row + first + begin, row + first + end, out + begin);
  for (Index i = end; i < count; ++i) out[i] = extended_value(row, first + i, width, window);
}

}  // namespace gpuimg
