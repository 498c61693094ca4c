#pragma once

#include "core/ops/match/two_nearest.hpp"
#include "cuda/device.cuh"

namespace gpuimg::cuda {

class CudaMatch final : public MatchPrimitives {
 public:
  explicit CudaMatch(Device& device) : device_(device) {}

  void find_two_nearest(std::span<const Descriptor> a, std::span<const Descriptor> b,
                        TwoNearest* out) override;

 private:
  Device& device_;
};

}  // namespace gpuimg::cuda
