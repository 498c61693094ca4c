#include "core/cpu/weighted_sum.hpp"

#include <algorithm>

// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/weighted_sum.cpp"
#include <hwy/foreach_target.h>  // Must come first.
#include <hwy/highway.h>

#include <hwy/cache_control.h>

HWY_BEFORE_NAMESPACE();
namespace gpuimg::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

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
                            Range columns, float* out) {
  const Index width = columns.end;
  const hn::ScalableTag<float> lanes;
  const hn::CappedTag<float, 1> one;
  const auto n = static_cast<Index>(hn::Lanes(lanes));
  for (std::size_t done = 0; done == 0 || done < count; done += taps_per_part) {
    const std::size_t taps = std::min(count - done, taps_per_part);
    const float* w = weights + done;
    const float* const* r = rows + done;
    Index x = columns.begin;
    for (; x + 8 * n <= width; x += 8 * n) sum_eight_vectors(lanes, w, r, taps, x, done == 0, out);
    for (; x + n <= width; x += n) sum_one_vector(lanes, w, r, taps, x, done == 0, out);
    for (; x < width; ++x) sum_one_vector(one, w, r, taps, x, done == 0, out);
  }
}

// Twelve sums, three inputs and a weight fill AVX2's sixteen registers.
Index four_weighted_sums_on_target(const SharedTap* taps, std::size_t count,
                                   const float* const* rows, Index width, float* const* outs) {
  const hn::ScalableTag<float> lanes;
  using Vector = hn::Vec<decltype(lanes)>;
  const auto n = static_cast<Index>(hn::Lanes(lanes));
  if (width < 3 * n) return 0;
  for (Index next = 0; next < width; next += 3 * n) {
    const Index x = std::min(next, width - 3 * n);  // The last step overlaps the one before.
    Vector a0 = hn::Zero(lanes), a1 = a0, a2 = a0, b0 = a0, b1 = a0, b2 = a0;
    Vector c0 = a0, c1 = a0, c2 = a0, d0 = a0, d1 = a0, d2 = a0;
    const auto add_tap = [&](std::size_t i, unsigned used) HWY_ATTR {
      const float* in = rows[i] + x;
      hwy::Prefetch(in + 6 * n);  // There are more streams than the hardware follows.
      hwy::Prefetch(in + 8 * n);
      const Vector in0 = hn::LoadU(lanes, in), in1 = hn::LoadU(lanes, in + n);
      const Vector in2 = hn::LoadU(lanes, in + 2 * n);
      const auto add = [&](int output, Vector& s0, Vector& s1, Vector& s2) HWY_ATTR {
        if ((used & (1U << output)) == 0) return;
        const Vector weight = hn::Set(lanes, taps[i].weights[output]);
        s0 = hn::MulAdd(weight, in0, s0);
        s1 = hn::MulAdd(weight, in1, s1);
        s2 = hn::MulAdd(weight, in2, s2);
      };
      add(0, a0, a1, a2);
      add(1, b0, b1, b2);
      add(2, c0, c1, c2);
      add(3, d0, d1, d2);
    };
    constexpr unsigned all = 0b1111;
    for (std::size_t i = 0; i < count;) {
      for (; i < count && taps[i].used != all; ++i) add_tap(i, taps[i].used);
      for (; i < count && taps[i].used == all; ++i) add_tap(i, all);
    }
    const auto store = [&](int output, Vector s0, Vector s1, Vector s2) HWY_ATTR {
      hn::StoreU(s0, lanes, outs[output] + x);
      hn::StoreU(s1, lanes, outs[output] + x + n);
      hn::StoreU(s2, lanes, outs[output] + x + 2 * n);
    };
    store(0, a0, a1, a2);
    store(1, b0, b1, b2);
    store(2, c0, c1, c2);
    store(3, d0, d1, d2);
  }
  return width;
}

}  // namespace gpuimg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpuimg {

HWY_EXPORT(weighted_sum_on_target);
HWY_EXPORT(four_weighted_sums_on_target);

void weighted_sum(std::span<const float> weights, const float* const* rows, Range columns,
                  float* out) {
  HWY_DYNAMIC_DISPATCH(weighted_sum_on_target)(weights.data(), rows, weights.size(), columns, out);
}

Index four_weighted_sums(std::span<const SharedTap> taps, const float* const* rows, Index width,
                         float* const* outs) {
  return HWY_DYNAMIC_DISPATCH(four_weighted_sums_on_target)(taps.data(), taps.size(), rows, width,
                                                            outs);
}

}  // namespace gpuimg
#endif
