#include "core/ops/votes/cell_threshold.hpp"

#include <algorithm>
#include <numeric>
#include <vector>
#include "core/base/statistics.hpp"

namespace gpuimg {
namespace {

// The numbers here were measured on labelled and generated images: see docs/ivote3.md.

// Peaks, best first, in a strong and a weak class.
struct Classes {
  std::span<const float> scores, roundness;
  Split split = otsu_split(scores);

  std::size_t strong() const { return static_cast<std::size_t>(split.high_count); }
  Classes strong_ones() const { return {scores.first(strong()), roundness.first(strong())}; }
  Classes weak_ones() const { return {scores.subspan(strong()), roundness.subspan(strong())}; }

  bool are_apart() const { return split.low_count > 0 && split.low_mean < 0.35 * split.high_mean; }
  bool are_round() const {
    return std::accumulate(roundness.begin(), roundness.begin() + static_cast<Index>(strong()),
                           0.0) > 0.75 * split.high_count;
  }
  bool hold_cells() const { return are_apart() || are_round(); }
};

// A few peaks far above the rest are dirt if the rest hold more cells. Above mere texture, they are
// the cells.
bool strong_ones_are_dirt(const Classes& peaks, double noise_floor) {
  const Split& all = peaks.split;
  if (all.high_count >= 20 || all.low_count == 0 || all.high_mean < 5 * all.low_mean) return false;
  const Classes rest = peaks.weak_ones();
  const double least = rest.are_round() ? 5 : 15;  // In noise floors.
  return rest.hold_cells() && rest.split.high_mean > least * noise_floor &&
         rest.split.high_count >= std::max(5.0, 3 * all.high_count);
}

// Otsu's method cuts through a texture that has very many peaks, and the cells then lie higher.
bool split_higher(Classes& peaks) {
  for (Classes top = peaks; top.split.low_count > 0;) {
    top = top.strong_ones();
    if (!top.are_apart()) continue;
    const auto weak = peaks.scores.subspan(top.strong());
    const double count = real(std::ssize(weak));
    peaks.split = {top.split.high_count, top.split.high_mean, count,
                   std::accumulate(weak.begin(), weak.end(), 0.0) / count};
    return true;
  }
  return false;
}

}  // namespace

CellThreshold cell_threshold(std::span<const float> scores, std::span<const CellShape> shapes,
                             double noise_floor) {
  std::vector<float> counted, roundness;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const bool is_hot_pixel = shapes[i].width < 0.3F;
    if (is_hot_pixel || !shapes[i].stands_out(scores[i])) continue;
    counted.push_back(scores[i]);
    roundness.push_back(shapes[i].roundness);
  }
  if (counted.empty()) return {noise_floor};

  Classes peaks{counted, roundness};
  while (strong_ones_are_dirt(peaks, noise_floor)) peaks = peaks.weak_ones();
  const bool is_doubtful = !peaks.hold_cells() && !split_higher(peaks);
  const auto [strong_count, strong, weak_count, weak] = peaks.split;
  if (is_doubtful && strong < 2.5 * noise_floor) return {scores.front(), true};

  // Weak peaks that are round are dim cells, or cells that the border cuts. The others are clutter,
  // and the more of it there is for each strong peak, the higher its best ones reach.
  double clutter = 0;
  for (const float value : peaks.roundness.subspan(peaks.strong()))
    clutter += std::max(1 - 2.0 * value, 0.0) / strong_count;
  const double above_clutter = std::min(0.85 * strong * clutter / (clutter + 1), 5 * weak);
  return {std::max({noise_floor, 0.1 * strong, above_clutter}), is_doubtful};
}

}  // namespace gpuimg
