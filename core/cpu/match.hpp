#pragma once

#include "core/ops/match/primitives.hpp"

namespace gpuimg {

class CpuMatch final : public MatchPrimitives {
 public:
  void find_two_nearest(const std::vector<NearestSearch>& searches, TwoNearest* out) override;
  void apply(const CountPartners& step) override;
  void run_trials(TwoViewModel model, const std::vector<Trials>& trials) override;
};

}  // namespace gpuimg
