#include "core/cpu/match.hpp"

#include <algorithm>
#include <numeric>

#include "core/cpu/for_each_voxel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/match.cpp"
#include <hwy/foreach_target.h>  // Must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gpuimg::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Each lane follows one of `a` through all of `b`, so no result is gathered across lanes.
constexpr int most_lanes = 16;
using Lanes = hn::CappedTag<std::int32_t, most_lanes>;
using Vector = hn::Vec<Lanes>;

constexpr int pair_count = descriptor_length / 2;
constexpr int b_at_once = 4;  // With two vectors of `a`, the sums fill half of AVX2's registers.

// Two 16-bit values in each word, which one instruction multiplies and adds.
struct Widened {
  std::array<std::int32_t, pair_count> pairs{};
  std::int32_t norm = TwoNearest::missing;
};

Widened widen(const Descriptor& values) {
  Widened wide{.norm = std::inner_product(values.begin(), values.end(), values.begin(), 0)};
  for (Index k = 0; k < pair_count; ++k) wide.pairs[k] = values[2 * k] | values[2 * k + 1] << 16;
  return wide;
}

HWY_INLINE Vector add_pair_products(Vector sum, Vector a, Vector b) {
#if HWY_TARGET == HWY_SCALAR
  const std::int32_t x = hn::GetLane(a), y = hn::GetLane(b);
  return hn::Add(sum, hn::Set(Lanes{}, (x & 0xffff) * (y & 0xffff) + (x >> 16) * (y >> 16)));
#else
  const hn::Repartition<std::int16_t, Lanes> halves;
  Vector rest = hn::Zero(Lanes{});
  const Vector first = hn::ReorderWidenMulAccumulate(
      Lanes{}, hn::BitCast(halves, a), hn::BitCast(halves, b), hn::Zero(Lanes{}), rest);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(first, rest));
#endif
}

// Two vectors' worth of `a`, transposed, and what has been found for them so far.
class Panel {
 public:
  static Index width() { return 2 * static_cast<Index>(hn::Lanes(Lanes{})); }

  Panel(const NearestSearch& search, Range rows) {
    for (Index lane = 0; lane < rows.size(); ++lane) {
      const Widened wide = widen(search.row(rows.begin + lane));
      norm_[lane] = wide.norm;
      for (int k = 0; k < pair_count; ++k) pairs_[k][lane] = wide.pairs[k];
    }
    index_.fill(TwoNearest{}.index);
    distance_.fill(TwoNearest::missing);
    second_.fill(TwoNearest::missing);
  }

  void visit(const Widened* b, Index first) {
    const Lanes lanes;
    const Index n = width() / 2;
    Vector left[b_at_once], right[b_at_once];
    GPUIMG_UNROLL
    for (int j = 0; j < b_at_once; ++j) left[j] = right[j] = hn::Zero(lanes);
    for (int k = 0; k < pair_count; ++k) {
      const Vector a_left = hn::Load(lanes, pairs_[k].data());
      const Vector a_right = hn::Load(lanes, pairs_[k].data() + n);
      GPUIMG_UNROLL
      for (int j = 0; j < b_at_once; ++j) {
        const Vector pair = hn::Set(lanes, b[first + j].pairs[k]);
        left[j] = add_pair_products(left[j], a_left, pair);
        right[j] = add_pair_products(right[j], a_right, pair);
      }
    }
    GPUIMG_UNROLL
    for (int j = 0; j < b_at_once; ++j) {
      keep_nearest(0, left[j], b[first + j].norm, first + j);
      keep_nearest(n, right[j], b[first + j].norm, first + j);
    }
  }

  TwoNearest result(Index lane) const { return {index_[lane], distance_[lane], second_[lane]}; }

 private:
  using Row = std::array<std::int32_t, std::size_t{2} * most_lanes>;

  HWY_INLINE void keep_nearest(Index lane, Vector product, std::int32_t b_norm, Index b_index) {
    const Lanes lanes;
    const Vector norms = hn::Add(hn::Load(lanes, &norm_[lane]), hn::Set(lanes, b_norm));
    const Vector distance = hn::Sub(norms, hn::Add(product, product));
    const Vector nearest = hn::Load(lanes, &distance_[lane]);
    const Vector index = hn::Set(lanes, static_cast<std::int32_t>(b_index));
    hn::Store(hn::IfThenElse(hn::Lt(distance, nearest), index, hn::Load(lanes, &index_[lane])),
              lanes, &index_[lane]);
    hn::Store(hn::Min(hn::Load(lanes, &second_[lane]), hn::Max(distance, nearest)), lanes,
              &second_[lane]);
    hn::Store(hn::Min(distance, nearest), lanes, &distance_[lane]);
  }

  alignas(sizeof(Row)) std::array<Row, pair_count> pairs_{};
  Row norm_{}, index_{}, distance_{}, second_{};
};

void find_two_nearest_on_target(const NearestSearch& search, TwoNearest* out) {
  const Index a_count = search.count, b_count = std::ssize(search.b);
  std::vector<Widened> wide(round_up(b_count, b_at_once));
  parallel_ranges(b_count, descriptor_length, [&](Range rows) HWY_ATTR {
    for (Index row = rows.begin; row < rows.end; ++row) wide[row] = widen(search.b[row]);
  });
  const Index width = Panel::width();
  parallel_ranges(
      ceil_div(a_count, width), b_count * descriptor_length, [&](Range panels) HWY_ATTR {
        for (Index first = panels.begin * width; first < panels.end * width; first += width) {
          const Index count = std::min(width, a_count - first);
          Panel panel(search, {first, first + count});
          for (Index row = 0; row < b_count; row += b_at_once) panel.visit(wide.data(), row);
          for (Index lane = 0; lane < count; ++lane) out[first + lane] = panel.result(lane);
        }
      });
}

}  // namespace gpuimg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpuimg {

HWY_EXPORT(find_two_nearest_on_target);

void CpuMatch::find_two_nearest(const std::vector<NearestSearch>& searches, TwoNearest* out) {
  const auto find = HWY_DYNAMIC_DISPATCH(find_two_nearest_on_target);
  parallel_ranges(std::ssize(searches), 1 << 16, [&](Range range) {
    for (Index i = range.begin; i < range.end; ++i) {
      if (searches[i].count > 0) find(searches[i], out + searches[i].first_result);
    }
  });
}

void CpuMatch::apply(const CountPartners& step) { for_each_voxel(step); }

void CpuMatch::run_trials(TwoViewModel model, const std::vector<Trials>& trials) {
  const auto run = model == TwoViewModel::homography ? &Trials::run<TwoViewModel::homography>
                                                     : &Trials::run<TwoViewModel::fundamental>;
  parallel_ranges(std::ssize(trials), 1 << 16, [&](Range pairs) {
    for (const Trials& own : std::span(trials).subspan(pairs.begin, pairs.size())) {
      parallel_ranges(own.numbers.size(), 1 << 9, [&](Range range) {
        for (Index i = range.begin; i < range.end; ++i)
          (own.*run)(static_cast<std::uint32_t>(own.numbers.begin + i));
      });
    }
  });
}

}  // namespace gpuimg
#endif
