#include "core/ops/cell_threshold.hpp"

#include <algorithm>
#include <numeric>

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

struct Split {
  double high_count = 0, high_mean = 0, low_count = 0, low_mean = 0;

  double variance() const {
    return high_count * low_count * (high_mean - low_mean) * (high_mean - low_mean);
  }
};

// Otsu's: the two classes that lie furthest apart.
Split best_split(std::span<const float> scores) {
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  const auto count = static_cast<double>(scores.size());
  Split best{count, total / count};
  double sum = 0, high = 0;
  for (const float score : scores.first(scores.size() - 1)) {
    sum += score;
    ++high;
    const Split split{high, sum / high, count - high, (total - sum) / (count - high)};
    if (split.variance() > best.variance()) best = split;
  }
  return best;
}

}  // namespace

double cell_threshold(std::span<const float> scores, double noise_floor) {
  if (scores.empty()) return noise_floor;
  const Split split = best_split(without_specks(scores, noise_floor));
  // The texture of tissue gives many weak peaks. Dim cells beside bright ones are fewer, or nearer.
  const bool is_texture =
      split.low_count >= 3 * split.high_count && split.high_mean >= 5 * split.low_mean;
  return std::max(noise_floor,
                  is_texture ? (split.high_mean + split.low_mean) / 2 : 0.12 * split.high_mean);
}

}  // namespace gpuimg
