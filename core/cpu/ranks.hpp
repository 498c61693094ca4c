#pragma once

#include "core/ops/rank/primitives.hpp"

namespace gpuimg {

class CpuRanks final : public RankPrimitives {
 public:
  void extend(const ExtendBlock& step) override;
  void take_medians(const Medians& job) override;
  void take_extremes(const LineExtremes& pass) override;
};

}  // namespace gpuimg
