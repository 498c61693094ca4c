#include "core/ops/bias/fit_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "core/base/statistics.hpp"
#include "core/ops/bias/field_renderer.hpp"

namespace gpuimg {
namespace {

// The exponential of the entropy. Each value is shared between two bins, so that none jumps.
double width_of(const std::vector<float>& logarithms) {
  constexpr double bin = 0.03, lowest = -12;
  std::vector<double> counts(static_cast<std::size_t>(-2 * lowest / bin) + 2);
  for (const float value : logarithms) {
    const double place = (std::clamp<double>(value, lowest, -lowest) - lowest) / bin;
    const int whole = static_cast<int>(place);
    counts[whole] += 1 - (place - whole);
    counts[whole + 1] += place - whole;
  }
  double entropy = 0;
  for (const double count : counts)
    entropy -= count > 0 ? count * std::log(count / real(std::ssize(logarithms))) : 0;
  return std::exp(entropy / real(std::ssize(logarithms)));
}

}  // namespace

FitCheck::FitCheck(Backend& backend, const BiasNodes& nodes, const BiasModel& model, Extent scan)
    : dark_share(nodes.dark_share) {
  const Volume field = backend.make_volume(nodes.extent());
  FieldRenderer(backend, model, scan, nodes.to_voxels)
      .render(FieldProduct::field, Box::whole(nodes.extent()), {}, field.view);
  const Index stride = sample_stride(nodes.extent(), 1 << 14),
              count = ceil_div(nodes.extent().voxels(), stride);
  const Grid<float> stored(backend.memory(), {2 * count});
  backend.bias().apply(TakeSparseSample{nodes.levels.view, 0, stride, count, stored.view.data});
  backend.bias().apply(TakeSparseSample{field.view, 0, stride, count, stored.view.data + count});
  const std::vector<float> sample = backend.to_host(stored.view.data, 2 * count);
  std::vector<float> fields, before, after;
  for (Index i = 0; i < count; ++i) {
    if (!std::isfinite(sample[i]) || !(sample[count + i] > 0)) continue;
    before.push_back(sample[i]);
    after.push_back(sample[i] - std::log(fields.emplace_back(sample[count + i])));
  }
  if (fields.empty()) return;
  std::tie(field_low, field_high) = trimmed_range(fields, 100);
  evenness_gain = 1 - width_of(after) / width_of(before);
}

std::string FitCheck::doubt() const {
  constexpr double widest_of_a_coil = 10, least_gain = -0.05, most_dark = 0.25;
  if (dark_share > most_dark)
    return fmt::format(
        "{:.0f}% of its mask lies where it is dark or negative, so the mask may be another scan's",
        100 * dark_share);
  if (field_high > widest_of_a_coil * field_low)
    return fmt::format("its field spans {:.0f} to 1, which is more than coils make",
                       field_high / field_low);
  if (evenness_gain < least_gain)
    return fmt::format("the correction makes its histogram {:.0f}% wider", -100 * evenness_gain);
  return "";
}

}  // namespace gpuimg
