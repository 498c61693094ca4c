#pragma once

#include <algorithm>
#include <cstdint>

#ifdef __CUDACC__
#define GPUIMG_HOST_DEVICE __host__ __device__
#else
#define GPUIMG_HOST_DEVICE
#endif

// For small functions whose arrays must stay in registers.
#define GPUIMG_INLINE GPUIMG_HOST_DEVICE inline __attribute__((always_inline))

#ifdef __CUDA_ARCH__
#define GPUIMG_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define GPUIMG_UNROLL
#else
#define GPUIMG_UNROLL _Pragma("GCC unroll 32")
#endif

// For a long loop in one of a GPU's few threads, which would else wait for each load in turn.
#ifdef __CUDA_ARCH__
#define GPUIMG_LOAD_AHEAD _Pragma("unroll 16")
#else
#define GPUIMG_LOAD_AHEAD
#endif

namespace gpuimg {

using Index = std::int64_t;

// The indices from begin up to, but without, end.
struct Range {
  Index begin = 0, end = 0;

  constexpr Index size() const { return end - begin; }
  constexpr Range moved_by(Index step) const { return {begin + step, end + step}; }
  constexpr bool holds(Index index) const { return begin <= index && index < end; }
  // Its size is 0 or less where they share nothing.
  constexpr Range shared_with(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  bool operator==(const Range&) const = default;
};

constexpr Index ceil_div(Index value, Index step) { return (value + step - 1) / step; }
constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }

// Unlike %, never negative.
constexpr Index modulo(Index value, Index period) {
  const Index rest = value % period;
  return rest < 0 ? rest + period : rest;
}

// For a cost model, in which no digit is lost that matters.
constexpr double real(Index value) { return static_cast<double>(value); }

}  // namespace gpuimg
