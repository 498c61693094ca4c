#pragma once

#include <span>

#include "core/image/extent.hpp"

namespace gpuimg {

// out[x] = Σ weights[i] × rows[i][x] for x below `width`, summed in the order of i. The one hot
// loop of direct and separable filters along every axis.
void weighted_sum(std::span<const float> weights, const float* const* rows, Index width,
                  float* out);

}  // namespace gpuimg
