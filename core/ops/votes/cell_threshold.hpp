#pragma once

#include <span>

namespace gpuimg {

// The score that parts cells from the rest. `scores` are those of all peaks above `noise_floor`,
// best first.
double cell_threshold(std::span<const float> scores, double noise_floor);

}  // namespace gpuimg
