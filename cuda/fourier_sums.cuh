#pragma once

#include "core/ops/fourier/fourier.hpp"
#include "cuda/device.cuh"

// cuFFT is ten times slower at a length with a large prime factor. Where a filter keeps few
// frequencies, summing each by its definition is quicker.
namespace gpuimg::cuda {

bool suits_sums(const RowPlan& plan);
std::unique_ptr<RowTransform> make_summed_rows(Device& device, const RowPlan& plan);
Index summed_rows_bytes(const RowPlan& plan, Index rows);

}  // namespace gpuimg::cuda
