#include "core/cpu/line_filter.hpp"

namespace gpuimg {

LineFilter::LineFilter(const Taps& taps) : depth_(taps.extent.z) {
  const Extent size = taps.extent;
  for (Index line = 0; line < size.rows(); ++line) {
    for (Index x = 0; x < size.x; ++x) {
      const float weight = taps.at(x, line / depth_, line % depth_);
      if (weight == 0) continue;
      weights_.push_back(weight);
      places_.push_back({line, x});
    }
  }
  if (size.y == 1 || weights_.size() > taps_per_part) return;
  for (Index line = 0; line < (size.y + most_outputs - 1) * depth_; ++line) {
    for (Index x = 0; x < size.x; ++x) {
      SharedTap tap;
      for (Index k = 0; k < most_outputs; ++k) {
        const Index y = line / depth_ - k;
        if (y >= 0 && y < size.y) tap.weights[k] = taps.at(x, y, line % depth_);
        if (tap.weights[k] != 0) tap.used |= 1U << k;
      }
      if (tap.used == 0) continue;
      shared_taps_.push_back(tap);
      shared_places_.push_back({line, x});
    }
  }
}

void LineFilter::apply(const float* const* lines, Index width, std::span<float* const> outs,
                       std::vector<const float*>& rows) const {
  Index done = 0;
  if (outs.size() == most_outputs && !shared_taps_.empty()) {
    locate(shared_places_, lines, rows);
    done = four_weighted_sums(shared_taps_, rows.data(), width, outs.data());
  }
  for (Index k = 0; k < std::ssize(outs) && done < width; ++k) {
    locate(places_, lines + k * depth_, rows);
    weighted_sum(weights_, rows.data(), {done, width}, outs[k]);
  }
}

void LineFilter::locate(const std::vector<Place>& places, const float* const* lines,
                        std::vector<const float*>& rows) {
  rows.resize(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) rows[i] = lines[places[i].line] + places[i].x;
}

}  // namespace gpuimg
