#pragma once

#include <span>

#include "core/image/features.hpp"

namespace gpuimg {

// Squared distances. Of equally near descriptors, the first is the nearest.
struct TwoNearest {
  static constexpr std::int32_t missing = (1 << 23) - 1;  // Farther than any descriptor.
  static_assert(missing > descriptor_length * 255 * 255);

  std::int32_t index = -1, distance = missing, second_distance = missing;

  bool operator==(const TwoNearest&) const = default;
};

class MatchPrimitives {
 public:
  virtual ~MatchPrimitives() = default;
  // For each of `a`, among `b`. All lie in the back end's memory.
  virtual void find_two_nearest(std::span<const Descriptor> a, std::span<const Descriptor> b,
                                TwoNearest* out) = 0;
};

}  // namespace gpuimg
