#pragma once

#include "cuda/fft_plans.cuh"

namespace gpuimg::cuda {

// As plans.transform(). Long lines with a large prime factor, where cuFFT is slowest, go by
// Bluestein's convolution, a few at a time so that they stay in the cache.
void transform_any(Device& device, FftPlans& plans, const FftShape& shape, float2* in, float2* out,
                   int direction);

}  // namespace gpuimg::cuda
