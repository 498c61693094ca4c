#pragma once

#include "core/ops/votes/ballot.hpp"

namespace gpuimg {

class CpuVotes final : public VotePrimitives {
 public:
  void apply(const VoxelStep& step) override;
  void cast(const Ballot& ballot) override;
  void aim(const Ballot& ballot) override;

 private:
  void for_each_frame(const Ballot& ballot, void (CpuVotes::*work)(const Ballot&));
};

}  // namespace gpuimg
