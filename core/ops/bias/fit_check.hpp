#pragma once

#include <string>

#include "core/ops/bias/fit.hpp"

namespace gpuimg {

// What a correction does to the nodes, by other measures than the fit went by.
struct FitCheck {
  double field_low = 1, field_high = 1;  // But for a hundredth at each end.
  double evenness_gain = 0;  // The share by which the histogram of the logarithms narrows.
  double dark_share = 0;

  FitCheck() = default;
  FitCheck(Backend& backend, const BiasNodes& nodes, const BiasModel& model, Extent scan);

  // Why the scan needs a look; empty if it does not.
  std::string doubt() const;
};

}  // namespace gpuimg
