#pragma once

#include "core/ops/match/primitives.hpp"
#include "cuda/device.cuh"

namespace gpuimg::cuda {

class CudaMatch final : public MatchPrimitives {
 public:
  explicit CudaMatch(Device& device) : device_(device) {}

  void find_two_nearest(const std::vector<NearestSearch>& searches, TwoNearest* out) override;
  void apply(const CountPartners& step) override;
  void run_trials(TwoViewModel model, const std::vector<Trials>& trials) override;

 private:
  Device& device_;
};

}  // namespace gpuimg::cuda
