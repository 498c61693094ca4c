#pragma once

#include "core/ops/rank/primitives.hpp"
#include "cuda/device.cuh"

namespace gpuimg::cuda {

class CudaRanks final : public RankPrimitives {
 public:
  explicit CudaRanks(Device& device) : device_(device) {}

  void extend(const ExtendBlock& step) override;
  void take_medians(const Medians& job) override;
  void take_extremes(const LineExtremes& pass) override;

 private:
  Device& device_;
};

}  // namespace gpuimg::cuda
