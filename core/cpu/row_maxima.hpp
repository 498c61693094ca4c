#pragma once

#include <span>

#include "core/ops/peaks/peak_scan.hpp"

namespace gpuimg {

// out[x] is the greatest sign × rows[i][x] that is not NaN, or else lowest_value.
void take_row_maxima(std::span<const float* const> rows, float sign, Index width, float* out);

// Sets the bit of each x at which sign × row[x] is above `threshold`, and not below `maxima` at x
// and `step` to each side.
void mark_row(const float* row, const float* maxima, Index step, float sign, float threshold,
              Index width, Word* words);

}  // namespace gpuimg
