#include "core/ops/votes/cell_threshold.hpp"

#include <algorithm>

#include "core/base/statistics.hpp"

namespace gpuimg {
namespace {

// A few scores far above the rest are specks of dirt or hot pixels, unless the rest is hardly more
// than noise.
std::span<const float> without_specks(std::span<const float> scores, double noise_floor) {
  constexpr std::size_t few = 20;
  const double typical = scores[std::min(few, (scores.size() + 1) / 2) - 1];
  const double limit = std::max(2 * typical, 30 * noise_floor);
  return {std::ranges::find_if(scores, [&](float score) { return score <= limit; }), scores.end()};
}

}  // namespace

double cell_threshold(std::span<const float> scores, double noise_floor) {
  if (scores.empty()) return noise_floor;
  const Split split = otsu_split(without_specks(scores, noise_floor));
  // The texture of tissue gives many weak peaks. Dim cells beside bright ones are fewer, or nearer.
  const bool is_texture =
      split.low_count >= 3 * split.high_count && split.high_mean >= 5 * split.low_mean;
  return std::max(noise_floor, is_texture ? split.threshold() : 0.12 * split.high_mean);
}

}  // namespace gpuimg
