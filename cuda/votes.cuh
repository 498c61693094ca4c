#pragma once

#include "core/ops/votes/ballot.hpp"
#include "cuda/device.cuh"

namespace gpuimg::cuda {

class CudaVotes final : public VotePrimitives {
 public:
  explicit CudaVotes(Device& device) : device_(device) {}

  void apply(const VoxelStep& step) override;
  void cast(const Ballot& ballot) override;
  void aim(const Ballot& ballot) override;

 private:
  Device& device_;
};

}  // namespace gpuimg::cuda
