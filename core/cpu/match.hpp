#pragma once

#include "core/ops/match/two_nearest.hpp"

namespace gpuimg {

class CpuMatch final : public MatchPrimitives {
 public:
  void find_two_nearest(std::span<const Descriptor> a, std::span<const Descriptor> b,
                        TwoNearest* out) override;
};

}  // namespace gpuimg
