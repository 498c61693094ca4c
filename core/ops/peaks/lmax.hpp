#pragma once

#include <optional>

#include "core/ops/lengths.hpp"
#include "core/ops/operation.hpp"

namespace gpuimg {

struct LmaxOptions {
  Lengths radius{{1, 1, 1}};  // The box reaches this far each way.
  std::optional<double> threshold;
  bool chooses_threshold = false;  // For each frame, in place of that.
  int max_count = 0;               // For each frame; 0 for all.
  bool minima = false;
  bool subvoxel = false;
};

// Throws UsageError.
std::unique_ptr<Operation> make_lmax(const LmaxOptions& options);

}  // namespace gpuimg
