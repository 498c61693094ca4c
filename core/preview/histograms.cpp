#include "core/preview/histograms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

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

Panel score_panel(const std::vector<float>& kept, const DroppedPeaks& dropped) {
  constexpr Index bins = 80, bar = 5, top = 16, tall = 300;
  const std::array kinds{&kept, &dropped.misshapen, &dropped.weak};
  constexpr std::array<Colour, 3> colours{Canvas::marker, {230, 80, 80}, {110, 110, 120}};
  std::vector<double> ends;
  // A hot pixel must not squeeze the rest into one bar.
  if (!kept.empty()) ends = {kept.back(), kept[kept.size() / 50]};
  for (const auto* scores : {&dropped.weak, &dropped.misshapen}) {
    if (!scores->empty())
      ends.insert(ends.end(),
                  {scores->back(), (*scores)[scores == &dropped.weak ? 0 : scores->size() / 2]});
  }
  if (dropped.threshold) ends.push_back(*dropped.threshold);
  std::erase_if(ends, [](double end) { return !std::isfinite(end); });
  Canvas canvas(bins * bar, tall);
  if (ends.empty()) return {"scores", "no peaks", canvas};
  const auto [least, most] = std::ranges::minmax(ends);
  // A bin stays free at each end, so that a threshold there shows.
  const auto place = [low = least, span = most - least](double score) {
    return span > 0 ? 1 + std::clamp((score - low) / span, 0.0, 0.999) * (bins - 2) : 1;
  };

  std::vector<std::array<double, 3>> stacks(bins);  // Each kind with those before it.
  double fullest = 1;
  for (int kind = 0; kind < 3; ++kind) {
    for (const float score : *kinds[kind]) {
      auto& stack = stacks[static_cast<Index>(place(score))];
      for (int above = kind; above < 3; ++above) fullest = std::max(fullest, ++stack[above]);
    }
  }
  for (Index bin = 0; bin < bins; ++bin) {
    for (int kind = 2; kind >= 0; --kind) {
      const double share = std::log1p(stacks[bin][kind]) / std::log1p(fullest);
      canvas.fill({bin * bar, (bin + 1) * bar - 1},
                  {tall - std::llround(share * (tall - top)), tall}, colours[kind]);
    }
  }
  canvas.print("kept", 0, 0, 1, colours[0]);
  if (!dropped.weak.empty()) canvas.print("too weak", 40, 0, 1, colours[2]);
  if (!dropped.misshapen.empty()) canvas.print("wrong shape", 104, 0, 1, colours[1]);
  std::string caption = fmt::format("{:.4g} to {:.4g}, log of count", least, most);
  if (dropped.threshold) {
    const auto x = static_cast<Index>(place(*dropped.threshold) * bar);
    canvas.line(x, top, x, tall, Canvas::ink);
    caption += fmt::format(", threshold {:.4g}", *dropped.threshold);
  }
  return {"scores", caption, canvas};
}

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
