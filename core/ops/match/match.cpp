#include "core/ops/match/match.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

#include "core/ops/match/primitives.hpp"
#include "core/ops/match/verification.hpp"

namespace gpuimg {
namespace {

// Numbers the searches' results, and leaves them in the back end.
Buffer run_searches(std::vector<NearestSearch>& searches, Backend& backend) {
  Index results = 0;
  for (NearestSearch& search : searches)
    search.first_result = std::exchange(results, results + search.count);
  Buffer found = backend.memory().allocate(results * Index{sizeof(TwoNearest)});
  backend.matching().find_two_nearest(searches, as<TwoNearest>(found));
  return found;
}

std::vector<TwoNearest> two_nearest(std::vector<NearestSearch>& searches, Backend& backend) {
  const Buffer found = run_searches(searches, backend);
  return backend.to_host(as<TwoNearest>(found),
                         searches.back().first_result + searches.back().count);
}

NearestSearch search_of(std::span<const Descriptor> a, std::span<const Descriptor> b) {
  return {.a = a.data(), .count = b.size() < 2 ? 0 : std::ssize(a), .b = b};
}

// Only the few features of `b` that have a match are looked for in `a`.
void cross_check(std::span<const ViewPair> pairs, std::vector<std::vector<Match>>& matches,
                 Backend& backend) {
  std::vector<std::int32_t> rows;
  for (const std::vector<Match>& own : matches) {
    for (const Match& match : own) rows.push_back(static_cast<std::int32_t>(match.b));
  }
  const Buffer stored = backend.to_back_end(rows);
  std::vector<NearestSearch> searches;
  for (Index first = 0; const ViewPair& pair : pairs) {
    const Index count = std::ssize(matches[searches.size()]);
    searches.push_back(
        {pair.b.descriptors.data(), as<std::int32_t>(stored) + first, count, pair.a.descriptors});
    first += count;
  }
  const std::vector<TwoNearest> found = two_nearest(searches, backend);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    std::erase_if(matches[i], [&](const Match& match) {
      return found[searches[i].first_result + (&match - matches[i].data())].index != match.a;
    });
  }
}

}  // namespace

void MatchOptions::validate() const {
  if (!(ratio > 0 && ratio <= 1)) {
    throw UsageError(
        fmt::format("--ratio is {}; give a number above 0 and at most 1, such as 0.8", ratio));
  }
  if (!(max_error > 0 && max_error <= 1e6))
    throw UsageError(
        fmt::format("--max-error is {}; give a distance in pixels, such as 4", max_error));
}

Facts MatchOptions::parameters() const {
  Facts facts{{"ratio", ratio}, {"cross_check", cross_check}};
  if (model == TwoViewModel::none) return facts;
  facts.emplace_back("geometry", std::string(two_view_model_names[static_cast<int>(model)]));
  facts.emplace_back("max_error", max_error);
  facts.emplace_back("min_inliers", Index{min_inliers});
  return facts;
}

double MatchOptions::estimated_ms(Index a_count, Index b_count) const {
  constexpr double ms_per_product = 3.5e-6, ms_per_fit = 10;
  return ms_per_product * real(a_count) * real(b_count) * (cross_check ? 1.2 : 1) +
         (model == TwoViewModel::none ? 0 : ms_per_fit);
}

std::vector<std::vector<Match>> match_pairs(std::span<const ViewPair> pairs,
                                            const MatchOptions& options, Backend& backend) {
  std::vector<std::vector<Match>> matches(pairs.size());
  if (pairs.empty()) return matches;
  std::vector<NearestSearch> searches;
  for (const auto& [a, b] : pairs) searches.push_back(search_of(a.descriptors, b.descriptors));
  const std::vector<TwoNearest> found = two_nearest(searches, backend);
  const Index millionths = std::llround(options.ratio * 1e6);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    for (Index row = 0; row < searches[i].count; ++row) {
      const TwoNearest& own = found[searches[i].first_result + row];
      if (passes_ratio_test(own, millionths))
        matches[i].push_back({row, own.index, std::sqrt(static_cast<float>(own.distance))});
    }
  }
  if (options.cross_check) cross_check(pairs, matches, backend);
  if (options.model != TwoViewModel::none) keep_inliers(pairs, matches, options, backend);
  return matches;
}

std::vector<Descriptor> coarse_descriptors(const Features& features) {
  std::vector<std::size_t> rows(features.keypoints.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {},
                           [&](std::size_t row) { return -features.keypoints[row].size; });
  std::vector<Descriptor> coarse(std::min<std::size_t>(rows.size(), CountPartners::most_rows));
  for (std::size_t i = 0; i < coarse.size(); ++i) coarse[i] = features.descriptors[rows[i]];
  return coarse;
}

std::vector<std::array<int, 2>> similar_pairs(
    const std::vector<std::span<const Descriptor>>& coarse, Index count, Backend& backend) {
  // Fewer partners rank lower, and then pictures further off by name. The lowest is on top.
  using Rank = std::array<int, 3>;
  std::vector<std::priority_queue<Rank>> best(coarse.size());
  const auto offer = [&](int picture, int other, int partners) {
    const Rank rank{-partners, std::abs(other - picture), other};
    auto& own = best[picture];
    if (std::ssize(own) == count && rank < own.top()) own.pop();
    if (std::ssize(own) < count) own.push(rank);
  };
  constexpr Index bytes_each = CountPartners::most_rows * Index{sizeof(TwoNearest)};
  const Index at_once = std::clamp<Index>(backend.memory().limit() / 16 / bytes_each, 1, 1 << 14);
  std::vector<std::array<int, 2>> pairs;
  std::vector<NearestSearch> searches;
  const auto compare = [&] {
    const Buffer found = run_searches(searches, backend), stored = backend.to_back_end(searches);
    const Grid<std::int32_t> out(backend.memory(), {std::ssize(searches)});
    backend.matching().apply(
        {as<NearestSearch>(stored), std::ssize(searches), as<TwoNearest>(found), out.view.data});
    for (auto pair = pairs.begin();
         const int partners : backend.to_host(out.view.data, std::ssize(pairs))) {
      const auto [a, b] = *pair++;
      offer(a, b, partners);
      offer(b, a, partners);
    }
    pairs.clear();
    searches.clear();
  };
  for (int a = 0; a < std::ssize(coarse); ++a) {
    for (int b = a + 1; b < std::ssize(coarse); ++b) {
      if (coarse[a].empty() || coarse[b].empty()) continue;
      pairs.push_back({a, b});
      searches.push_back(search_of(coarse[a], coarse[b]));
      if (std::ssize(pairs) == at_once) compare();
    }
  }
  if (!pairs.empty()) compare();
  for (int picture = 0; picture < std::ssize(best); ++picture) {
    for (auto& own = best[picture]; !own.empty(); own.pop())
      pairs.push_back({std::min(picture, own.top()[2]), std::max(picture, own.top()[2])});
  }
  return pairs;
}

}  // namespace gpuimg
