#pragma once

#include "core/ops/fourier/fft_filter.hpp"
#include "core/ops/fourier/fourier.hpp"

namespace gpuimg {

// What the options come to for one shape.
struct FilterDesign {
  Gains gains;
  RowPlan rows;
};

// Throws Error for a mask of another shape, or a band that holds no frequency of this shape.
FilterDesign design_filter(const FftFilterOptions& options, const Subject& subject);

}  // namespace gpuimg
