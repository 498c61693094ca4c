#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace gpuimg {

inline double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return values.size() % 2 == 1 ? *middle
                                : (*middle + *std::max_element(values.begin(), middle)) / 2;
}

// The lowest and the highest, less one in `parts` at each end. `values` are not empty.
inline std::pair<float, float> trimmed_range(std::span<const float> values, std::size_t parts) {
  std::vector<float> end(values.size() / parts + 1);
  std::ranges::partial_sort_copy(values, end);
  const float low = end.back();
  std::ranges::partial_sort_copy(values, end, std::greater{});
  return {low, end.back()};
}

struct Split {
  double high_count = 0, high_mean = 0, low_count = 0, low_mean = 0;

  double variance() const {
    return high_count * low_count * (high_mean - low_mean) * (high_mean - low_mean);
  }
  double threshold() const { return (high_mean + low_mean) / 2; }
};

// Otsu's method: the two classes that lie furthest apart. `values` fall, and are not empty.
inline Split otsu_split(std::span<const float> values) {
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
