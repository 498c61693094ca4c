#include "core/preview/display_range.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace gpuimg {

DisplayRange DisplayRange::without_outliers(std::span<const double> sorted) {
  if (sorted.empty()) return {};
  const std::size_t outliers = sorted.size() / 1000;
  const DisplayRange robust{sorted[outliers], sorted[sorted.size() - 1 - outliers]};
  return robust.white > robust.black ? robust : DisplayRange{sorted.front(), sorted.back()};
}

std::uint8_t DisplayRange::level_of(double value) const {
  if (white <= black) return 0;
  return std::lround(std::clamp((value - black) * (255 / (white - black)), 0.0, 255.0));
}

std::string DisplayRange::caption() const {
  return fmt::format("black {:.5g}, white {:.5g}", black, white);
}

}  // namespace gpuimg
