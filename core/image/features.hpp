#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <vector>

#include "core/image/extent.hpp"

namespace gpuimg {

struct Keypoint {
  float x = 0, y = 0;  // In input pixels, with a pixel's centre at whole numbers.
  float size = 0;      // σ, in input pixels.
  float angle = 0;     // In radians, from +x towards +y; at least 0 and below 2π.
  float score = 0;

  bool operator==(const Keypoint&) const = default;
};

inline constexpr int descriptor_length = 128;
using Descriptor = std::array<std::uint8_t, descriptor_length>;

// A row for each feature in both.
struct Features {
  std::vector<Keypoint> keypoints;
  std::vector<Descriptor> descriptors;

  bool operator==(const Features&) const = default;
};

// Rows of two sets of features that show the same thing.
struct Match {
  Index a = 0, b = 0;
  float distance = 0;  // Euclidean, between the descriptors.

  auto operator<=>(const Match&) const = default;
};

}  // namespace gpuimg
