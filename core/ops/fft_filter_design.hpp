#pragma once

#include "core/ops/fft_filter.hpp"
#include "core/ops/fourier.hpp"

namespace gpuimg {

// What the options come to for one shape.
struct FilterDesign {
  Gains gains;
  RowPlan rows;
};

// The axes that one transform spans: the input's, less z for planes that are filtered apart.
Extent transformed_extent(const Subject& subject);

// Throws Error for a mask of another shape, or a band that holds no frequency of this shape.
FilterDesign design_filter(const FftFilterOptions& options, const Subject& subject);

}  // namespace gpuimg
