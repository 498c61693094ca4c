#pragma once

#include <numeric>
#include <span>

namespace gpuimg {

struct Split {
  double high_count = 0, high_mean = 0, low_count = 0, low_mean = 0;

  double variance() const {
    return high_count * low_count * (high_mean - low_mean) * (high_mean - low_mean);
  }
  double threshold() const { return (high_mean + low_mean) / 2; }
};

// Otsu's method: the two classes that lie furthest apart. `values` fall, and are not empty.
inline Split split_in_two(std::span<const float> values) {
  const double total = std::accumulate(values.begin(), values.end(), 0.0);
  const auto count = static_cast<double>(values.size());
  Split best{count, total / count};
  double sum = 0, high = 0;
  for (const float value : values.first(values.size() - 1)) {
    sum += value;
    ++high;
    const Split split{high, sum / high, count - high, (total - sum) / (count - high)};
    if (split.variance() > best.variance()) best = split;
  }
  return best;
}

}  // namespace gpuimg
