#pragma once

#include <algorithm>
#include <vector>

#include "cuda/edge_index.cuh"

// Neighbouring outputs of a line of taps, from one thread. The taps are summed in their order.
namespace gpuimg::cuda {

// Whether a line has any when it is padded to this radius.
inline bool has_zeros(const std::vector<float>& weights, int radius) {
  return std::ssize(weights) - std::count(weights.begin(), weights.end(), 0.0F) < 2 * radius + 1;
}

// The slow way: see NanWatch.
template <class ValueAt>
__device__ __forceinline__ float sum_without_zeros(const float* weights, int taps, ValueAt value) {
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i < taps && sum == sum; ++i) {
    if (weights[i] != 0) sum = fmaf(weights[i], value(i), sum);
  }
  return sum;
}

// Returns whether there are zeros, and a sum was not finite. Then all are made again from `slowly`.
template <int Taps, int Count, class ValueAt, class SlowValueAt>
__device__ __forceinline__ bool line_sums(const float* weights, bool has_zeros, ValueAt value,
                                          SlowValueAt slowly, float (&sums)[Count]) {
#pragma unroll
  for (float& sum : sums) sum = 0;
#pragma unroll
  for (int i = 0; i < Count + Taps - 1; ++i) {
    const float own = value(i);
#pragma unroll
    for (int j = 0; j < Count; ++j) {
      if (i - j >= 0 && i - j < Taps) sums[j] = fmaf(weights[i - j], own, sums[j]);
    }
  }
  // Every value is multiplied into one of these.
  static_assert(Count <= 2 * Taps);
  if (!has_zeros || isfinite(sums[0] + sums[Count - 1] + (Count > Taps + 1 ? sums[Count / 2] : 0)))
    return false;
#pragma unroll 1
  for (int j = 0; j < Count; ++j) {
    const float sum = sum_without_zeros(weights, Taps, [&](int i) { return slowly(j + i); });
#pragma unroll
    for (int k = 0; k < Count; ++k) sums[k] = k == j ? sum : sums[k];
  }
  return true;
}

template <int Taps, int Count, class ValueAt>
__device__ __forceinline__ bool line_sums(const float* weights, bool has_zeros, ValueAt value,
                                          float (&sums)[Count]) {
  return line_sums<Taps>(weights, has_zeros, value, value, sums);
}

// The same for a row in shared memory that starts on 16 bytes.
template <int Taps, int Count>
__device__ __forceinline__ bool row_sums(const float* weights, bool has_zeros, const float* row,
                                         float (&sums)[Count]) {
  float4 quad;
  const auto value = [&](int i) {
    if (i % 4 == 0) quad = reinterpret_cast<const float4*>(row)[i / 4];
    return i % 4 == 0 ? quad.x : i % 4 == 1 ? quad.y : i % 4 == 2 ? quad.z : quad.w;
  };
  return line_sums<Taps>(
      weights, has_zeros, value, [&](int i) { return row[i]; }, sums);
}

}  // namespace gpuimg::cuda
