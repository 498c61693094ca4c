#pragma once

#include <memory>
#include <optional>

#include "core/ops/lengths.hpp"

namespace gpuimg {

// One of the two.
struct ResizeOptions {
  std::optional<Lengths> bin;  // So many voxels become one.
  int max_size = 0;            // x and y shrink alike until neither is longer.
};

// Throws UsageError.
std::unique_ptr<Operation> make_resize(const ResizeOptions& options);

}  // namespace gpuimg
