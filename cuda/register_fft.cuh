#pragma once

#include <cuda_runtime.h>

#include <utility>

// Power-of-two transforms of up to 32 points within one thread. Every index and twiddle is a
// compile-time constant, so the values stay in registers.
namespace gpuimg::cuda {

__device__ __forceinline__ float2 times(float2 a, float2 b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

__device__ __forceinline__ float2 times_conjugate(float2 a, float2 b) {
  return {a.x * b.x + a.y * b.y, a.y * b.x - a.x * b.y};
}

// Calls body with each of 0 to N − 1 as a constant.
template <int N, class Body>
__device__ __forceinline__ void unrolled(Body body) {
  [&]<int... I>(std::integer_sequence<int, I...>) { (body(std::integral_constant<int, I>{}), ...); }
  (std::make_integer_sequence<int, N>{});
}

constexpr int bit_reversed(int index, int length) {
  int reversed = 0;
  for (; length > 1; length /= 2, index /= 2) reversed = 2 * reversed + index % 2;
  return reversed;
}

// cos(2π turns), for 0 to 1 turns, by its series: std::cos is no constant expression.
constexpr double cosine_of_turns(double turns) {
  const double angle = 2 * 3.14159265358979323846 * (turns - 0.5);
  double sum = 0, term = 1;
  for (int n = 1; n < 40; n += 2) {
    sum += term;
    term *= -angle * angle / (n * (n + 1));
  }
  return -sum;
}

// (a, b) becomes (a + wb, a − wb) for w = exp(∓2πi K / N), the lower sign for the inverse.
template <int K, int N, bool Inverse>
__device__ __forceinline__ void butterfly(float2& a, float2& b) {
  if constexpr (K == 0 || 4 * K == N) {
    const float2 wb = K == 0 ? b : Inverse ? float2{-b.y, b.x} : float2{b.y, -b.x};
    b = {a.x - wb.x, a.y - wb.y};
    a = {a.x + wb.x, a.y + wb.y};
  } else {
    // With the cosine factored out of wb, six multiply-adds do what took eight operations.
    constexpr double cosine = cosine_of_turns(1.0 * K / N);
    constexpr double sine = -cosine_of_turns(1.0 * K / N + 0.25) * (Inverse ? 1 : -1);
    constexpr auto scale = static_cast<float>(cosine), slope = static_cast<float>(sine / cosine);
    const float2 turned{fmaf(-slope, b.y, b.x), fmaf(slope, b.x, b.y)};
    b = {fmaf(-scale, turned.x, a.x), fmaf(-scale, turned.y, a.y)};
    a = {fmaf(scale, turned.x, a.x), fmaf(scale, turned.y, a.y)};
  }
}

// Transforms values[0], values[Stride], … in place and in natural order, unscaled.
template <int N, bool Inverse, int Stride = 1>
__device__ __forceinline__ void register_fft(float2* values) {
  float2 work[N];
  unrolled<N>([&](auto i) {
    constexpr int source = bit_reversed(decltype(i)::value, N);
    work[i] = values[source * Stride];
  });
  unrolled<5>([&](auto stage) {
    constexpr int half = 1 << decltype(stage)::value;
    if constexpr (half < N) {
      unrolled<N / 2>([&](auto pair) {
        constexpr int k = decltype(pair)::value % half;
        constexpr int first = decltype(pair)::value / half * 2 * half + k;
        butterfly<k, 2 * half, Inverse>(work[first], work[first + half]);
      });
    }
  });
  unrolled<N>([&](auto i) { values[i * Stride] = work[i]; });
}

}  // namespace gpuimg::cuda
