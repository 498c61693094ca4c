#include "core/cpu/weighted_sum.hpp"

#include <algorithm>

// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/weighted_sum.cpp"
#include <hwy/foreach_target.h>  // Must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gpuimg::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Longer sums are made in parts, or their rounding would pass convolve's error bound.
constexpr std::size_t taps_per_part = 128;

template <class Lanes, class Vector>
HWY_INLINE void store_part(Lanes lanes, Vector sum, bool first, float* out) {
  hn::StoreU(first ? sum : hn::Add(sum, hn::LoadU(lanes, out)), lanes, out);
}

// Eight independent sums hide the latency of the multiply-add.
template <class Lanes>
HWY_INLINE void sum_eight_vectors(Lanes lanes, const float* weights, const float* const* rows,
                                  std::size_t taps, Index x, bool first, float* out) {
  const std::size_t n = hn::Lanes(lanes);
  auto s0 = hn::Zero(lanes), s1 = s0, s2 = s0, s3 = s0, s4 = s0, s5 = s0, s6 = s0, s7 = s0;
  for (std::size_t i = 0; i < taps; ++i) {
    const auto weight = hn::Set(lanes, weights[i]);
    const float* in = rows[i] + x;
    s0 = hn::MulAdd(weight, hn::LoadU(lanes, in), s0);
    s1 = hn::MulAdd(weight, hn::LoadU(lanes, in + n), s1);
    s2 = hn::MulAdd(weight, hn::LoadU(lanes, in + 2 * n), s2);
    s3 = hn::MulAdd(weight, hn::LoadU(lanes, in + 3 * n), s3);
    s4 = hn::MulAdd(weight, hn::LoadU(lanes, in + 4 * n), s4);
    s5 = hn::MulAdd(weight, hn::LoadU(lanes, in + 5 * n), s5);
    s6 = hn::MulAdd(weight, hn::LoadU(lanes, in + 6 * n), s6);
    s7 = hn::MulAdd(weight, hn::LoadU(lanes, in + 7 * n), s7);
  }
  out += x;
  store_part(lanes, s0, first, out);
  store_part(lanes, s1, first, out + n);
  store_part(lanes, s2, first, out + 2 * n);
  store_part(lanes, s3, first, out + 3 * n);
  store_part(lanes, s4, first, out + 4 * n);
  store_part(lanes, s5, first, out + 5 * n);
  store_part(lanes, s6, first, out + 6 * n);
  store_part(lanes, s7, first, out + 7 * n);
}

template <class Lanes>
HWY_INLINE void sum_one_vector(Lanes lanes, const float* weights, const float* const* rows,
                               std::size_t taps, Index x, bool first, float* out) {
  auto sum = hn::Zero(lanes);
  for (std::size_t i = 0; i < taps; ++i) {
    sum = hn::MulAdd(hn::Set(lanes, weights[i]), hn::LoadU(lanes, rows[i] + x), sum);
  }
  store_part(lanes, sum, first, out + x);
}

void weighted_sum_on_target(const float* weights, const float* const* rows, std::size_t count,
                            Index width, float* out) {
  const hn::ScalableTag<float> lanes;
  const hn::CappedTag<float, 1> one;
  const auto n = static_cast<Index>(hn::Lanes(lanes));
  for (std::size_t done = 0; done == 0 || done < count; done += taps_per_part) {
    const std::size_t taps = std::min(count - done, taps_per_part);
    const float* w = weights + done;
    const float* const* r = rows + done;
    Index x = 0;
    for (; x + 8 * n <= width; x += 8 * n) sum_eight_vectors(lanes, w, r, taps, x, done == 0, out);
    for (; x + n <= width; x += n) sum_one_vector(lanes, w, r, taps, x, done == 0, out);
    for (; x < width; ++x) sum_one_vector(one, w, r, taps, x, done == 0, out);
  }
}

}  // namespace gpuimg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpuimg {

HWY_EXPORT(weighted_sum_on_target);

void weighted_sum(std::span<const float> weights, const float* const* rows, Index width,
                  float* out) {
  HWY_DYNAMIC_DISPATCH(weighted_sum_on_target)(weights.data(), rows, weights.size(), width, out);
}

}  // namespace gpuimg
#endif
