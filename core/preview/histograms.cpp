#include "core/preview/histograms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace gpuimg {
namespace {

constexpr Index most_bins = 128, width = 512, height = 400;

std::vector<double> count(const std::vector<float>& values, double step, Index bins) {
  std::vector<double> counts(bins);
  for (const float value : values) {
    const double place = std::round(value / step);
    if (place >= 0 && place < static_cast<double>(bins)) ++counts[static_cast<Index>(place)];
  }
  return counts;
}

}  // namespace

Panel histogram_panel(const SparseCopy& image, const SparseCopy& result,
                      const std::vector<float>& mask) {
  const std::vector<float>& in = image.values();
  double mean = 0;
  for (const float value : in) mean += std::isfinite(value) ? value / real(std::ssize(in)) : 0;
  std::vector<float> before, after;
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (!std::isfinite(in[i]) || !(mask.empty() ? in[i] > mean / 2 : mask[i] > 0)) continue;
    before.push_back(in[i]);
    after.push_back(result.values()[i]);
  }

  Canvas canvas(width, height);
  std::ranges::sort(before);
  const double top = before.empty() ? 0 : 1.15 * before[before.size() - 1 - before.size() / 200];
  if (!(top > 0)) return {"histograms", "no positive values", canvas};
  double step = top / most_bins;
  // Whole numbers in bins of another width would look like a comb.
  if (std::ranges::all_of(before, [](float value) { return value == std::floor(value); }))
    step = std::ceil(step);
  const Index bins = std::llround(top / step) + 1;
  const std::vector<double> first = count(before, step, bins), second = count(after, step, bins);
  const double most = std::max({std::ranges::max(first), std::ranges::max(second), 1.0});
  const auto level = [&](double amount) {
    return height - 2 - std::llround(amount / most * (height - 4));
  };
  for (Index bin = 0; bin < bins; ++bin) {
    const Range x{bin * width / bins, (bin + 1) * width / bins};
    const Index own = level(second[bin]), last = level(second[std::max<Index>(bin - 1, 0)]);
    canvas.fill(x, {level(first[bin]), height}, {110, 110, 120});
    canvas.fill(x, {own, own + 2}, Canvas::marker);
    canvas.fill({x.begin, x.begin + 2}, {std::min(own, last), std::max(own, last) + 2},
                Canvas::marker);
  }
  return {"histograms", fmt::format("grey before, yellow after, 0 to {:.4g}", top), canvas};
}

}  // namespace gpuimg
