#pragma once

#include <optional>
#include <vector>

#include "core/image/extent.hpp"

namespace gpuimg {

// A place in voxels, with a voxel's centre at whole numbers.
struct Point {
  double x = 0, y = 0, z = 0;
  float score = 0;
  Index frame = 0;

  constexpr double operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  bool operator==(const Point&) const = default;
};

using Points = std::vector<Point>;

// The scores of the peaks that a search has seen, but not kept.
struct DroppedPeaks {
  std::optional<double> threshold;
  std::vector<float> weak, misshapen;
};

}  // namespace gpuimg
