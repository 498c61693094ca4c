#pragma once

#include <span>
#include "core/ops/votes/cell_shape.hpp"

namespace gpuimg {

struct CellThreshold {
  double score = 0;
  bool is_doubtful = false;  // The peaks are like those of a texture with no cell.
};

// The score that parts cells from the rest. The peaks are all those above `noise_floor`, best
// first.
CellThreshold cell_threshold(std::span<const float> scores, std::span<const CellShape> shapes,
                             double noise_floor);

}  // namespace gpuimg
