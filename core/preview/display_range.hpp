#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace gpuimg {

// The values that show as black and as white.
struct DisplayRange {
  double black = 0, white = 1;

  // A few hot pixels must not turn the rest black, unless they are all there is to see.
  static DisplayRange without_outliers(std::span<const double> sorted);

  std::uint8_t level_of(double value) const;
  std::string caption() const;
};

}  // namespace gpuimg
