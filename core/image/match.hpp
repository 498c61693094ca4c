#pragma once

#include <compare>

#include "core/image/extent.hpp"

namespace gpuimg {

// Rows of two sets of features that show the same thing.
struct Match {
  Index a = 0, b = 0;
  float distance = 0;  // Euclidean, between the descriptors.

  auto operator<=>(const Match&) const = default;
};

}  // namespace gpuimg
