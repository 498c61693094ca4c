#pragma once

#include <span>

#include "core/image/features.hpp"
#include "core/ops/match/hypotheses.hpp"

namespace gpuimg {

// Squared distances. Of equally near descriptors, the first is the nearest.
struct TwoNearest {
  static constexpr std::int32_t missing = (1 << 23) - 1;  // Farther than any descriptor.
  static_assert(missing > descriptor_length * 255 * 255);

  std::int32_t index = -1, distance = missing, second_distance = missing;

  bool operator==(const TwoNearest&) const = default;
};

// Lowe's test. In whole millionths: a double's 0.8² is too large, and would let distances of 4 and
// 5 pass.
constexpr bool passes_ratio_test(const TwoNearest& found, Index millionths) {
  constexpr Index million = 1'000'000;
  return million * million * found.distance < millionths * millionths * found.second_distance;
}

// For some rows of `a`, the two nearest in `b`. What it points to lies in the back end's memory.
struct NearestSearch {
  const Descriptor* a = nullptr;
  const std::int32_t* rows = nullptr;  // Null for the first `count`.
  Index count = 0;
  std::span<const Descriptor> b;
  Index first_result = 0;

  constexpr const Descriptor& row(Index i) const { return a[rows != nullptr ? rows[i] : i]; }
};

// For each search, how many of `b` some row has for its nearest by a wide margin.
struct CountPartners {
  static constexpr int most_rows = 512;  // On either side.

  const NearestSearch* searches = nullptr;
  Index count = 0;
  const TwoNearest* found = nullptr;
  std::int32_t* out = nullptr;

  constexpr Extent extent() const { return {count}; }
  GPUIMG_HOST_DEVICE void operator()(Index i, Index /*y*/, Index /*z*/) const {
    std::array<std::uint32_t, most_rows / 32> taken{};
    int partners = 0;
    const NearestSearch search = searches[i];
    for (Index row = 0; row < search.count && search.b.size() > 1; ++row) {
      const TwoNearest own = found[search.first_result + row];
      if (!passes_ratio_test(own, 700'000)) continue;
      const std::uint32_t bit = 1U << own.index % 32;
      partners += (taken[own.index / 32] & bit) == 0 ? 1 : 0;
      taken[own.index / 32] |= bit;
    }
    out[i] = partners;
  }
};

class MatchPrimitives {
 public:
  virtual ~MatchPrimitives() = default;
  // The searches' results follow each other in `out`.
  virtual void find_two_nearest(const std::vector<NearestSearch>& searches, TwoNearest* out) = 0;
  virtual void apply(const CountPartners& step) = 0;
  virtual void run_trials(TwoViewModel model, const std::vector<Trials>& trials) = 0;
};

}  // namespace gpuimg
