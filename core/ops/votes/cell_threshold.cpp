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
  const double cells =
      rest.are_apart() ? rest.split.high_count
                       : real(std::ranges::count_if(
                             rest.roundness, [](float roundness) { return roundness > 0.75F; }));
  return rest.hold_cells() && rest.split.high_mean > least * noise_floor &&
         cells >= std::max(5.0, 3 * all.high_count);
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

// Weak peaks that are round are dim cells, or cells that the border cuts. The others are clutter,
// and the more of it there is for each strong peak, the higher its best ones reach.
double above_clutter(const Classes& peaks, double noise_floor) {
  const auto [strong_count, strong, weak_count, weak] = peaks.split;
  // Near the noise a peak is round by chance, as in the grain that a top-hat leaves.
  const double grain = weak_count >= 3 * strong_count ? 2 * noise_floor : 0;
  double clutter = 0;
  for (std::size_t i = peaks.strong(); i < peaks.scores.size(); ++i) {
    clutter +=
        std::max(1 - 2.0 * peaks.roundness[i], peaks.scores[i] < grain ? 0.2 : 0) / strong_count;
  }
  return std::min(0.85 * strong * clutter / (clutter + 1), 5 * weak);
}

void warn_of_miscounts(std::span<const float> scores, std::span<const CellShape> shapes,
                       double threshold, double noise_floor, const Warn& warn) {
  Index kept = 0, hot = 0, ridges = 0, dim = 0;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const CellShape& shape = shapes[i];
    if (!shape.stands_out(scores[i])) continue;
    if (scores[i] <= threshold) {
      dim +=
          shape.roundness > 0.85F && scores[i] > 10 * noise_floor && !shape.is_hot_pixel() ? 1 : 0;
    } else if (shape.is_ridge()) {
      ++ridges;
    } else {
      ++kept;
      hot += shape.is_hot_pixel() ? 1 : 0;
    }
  }
  if (dim >= 3 && 2 * dim >= kept) {
    warn(
        "many round peaks well above the noise were dropped, since others are far brighter; if "
        "they are cells, give a lower --threshold with --check-shape");
  }
  if (10 * hot > kept)
    warn(
        "many points are far narrower than --radius, like hot pixels; begin the chain with `median "
        "--radius 1`");
  if (ridges >= 5 && 5 * ridges > kept) {
    warn(
        "many strong peaks lie on vessels or edges, and some may have been counted; look at a "
        "--preview, or give a --mask");
  }
}

}  // namespace

double cell_threshold(std::span<const float> scores, std::span<const CellShape> shapes,
                      double noise_floor, const Warn& warn) {
  std::vector<float> counted, roundness;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (shapes[i].is_hot_pixel() || !shapes[i].stands_out(scores[i])) continue;
    counted.push_back(scores[i]);
    roundness.push_back(shapes[i].roundness);
  }
  double threshold = noise_floor;
  if (!counted.empty()) {
    Classes peaks{counted, roundness};
    while (strong_ones_are_dirt(peaks, noise_floor)) peaks = peaks.weak_ones();
    if (!peaks.hold_cells() && !split_higher(peaks)) {
      warn(
          "a frame or plane may have no cells: its peaks are not round, and their scores do not "
          "split into strong and weak; look at a --preview, check --radius, or give --threshold");
      if (peaks.split.high_mean < 2.5 * noise_floor) return scores.front();
    }
    threshold =
        std::max({noise_floor, 0.1 * peaks.split.high_mean, above_clutter(peaks, noise_floor)});
  }
  warn_of_miscounts(scores, shapes, threshold, noise_floor, warn);
  return threshold;
}

}  // namespace gpuimg
