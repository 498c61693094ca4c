#include "core/ops/match/match.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/ops/match/two_nearest.hpp"

namespace gpuimg {
namespace {

std::vector<TwoNearest> two_nearest(std::span<const Descriptor> of,
                                    std::span<const Descriptor> among, Backend& backend) {
  const Buffer found = backend.memory().allocate(std::ssize(of) * Index{sizeof(TwoNearest)});
  backend.matching().find_two_nearest(of, among, as<TwoNearest>(found));
  return backend.to_host(as<TwoNearest>(found), std::ssize(of));
}

// In whole millionths: a double's 0.8² is too large, and would let distances of 4 and 5 pass.
bool passes_ratio_test(const TwoNearest& found, double ratio) {
  constexpr Index million = 1'000'000;
  const Index millionths = std::llround(ratio * million);
  return million * million * found.distance < millionths * millionths * found.second_distance;
}

}  // namespace

void MatchOptions::validate() const {
  if (ratio > 0 && ratio <= 1) return;
  throw UsageError(
      fmt::format("--ratio is {}; give a number above 0 and at most 1, such as 0.8", ratio));
}

Facts MatchOptions::parameters() const { return {{"ratio", ratio}, {"cross_check", cross_check}}; }

double MatchOptions::estimated_ms(Index a_count, Index b_count) const {
  constexpr double ms_per_pair = 3.5e-6;
  return ms_per_pair * static_cast<double>(a_count) * static_cast<double>(b_count) *
         (cross_check ? 2 : 1);
}

std::vector<Match> match_descriptors(std::span<const Descriptor> a, std::span<const Descriptor> b,
                                     const MatchOptions& options, Backend& backend) {
  if (b.size() < 2) return {};
  const auto forward = two_nearest(a, b, backend);
  const auto backward = options.cross_check ? two_nearest(b, a, backend) : decltype(forward){};
  std::vector<Match> matches;
  for (Index row = 0; row < std::ssize(a); ++row) {
    const TwoNearest& found = forward[row];
    if (!passes_ratio_test(found, options.ratio)) continue;
    if (options.cross_check && backward[found.index].index != row) continue;
    matches.push_back({row, found.index, std::sqrt(static_cast<float>(found.distance))});
  }
  return matches;
}

}  // namespace gpuimg
