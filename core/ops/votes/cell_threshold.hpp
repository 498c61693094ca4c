#pragma once

#include <span>

#include "core/base/error.hpp"
#include "core/ops/votes/cell_shape.hpp"

namespace gpuimg {

// The score that parts cells from the rest. The peaks are all those above `noise_floor`, best
// first. Warns where the count needs a look.
double cell_threshold(std::span<const float> scores, std::span<const CellShape> shapes,
                      double noise_floor, const Warn& warn);

}  // namespace gpuimg
