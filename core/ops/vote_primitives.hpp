#pragma once

#include <variant>

#include "core/kernels/votes.hpp"

namespace gpuimg {

// Each is called with every x, y and z of its extent().
using VoxelStep = std::variant<Resample, TakeSteepness, ChooseVoters, MeasureNoise, ScoreVotes>;

class VotePrimitives {
 public:
  virtual ~VotePrimitives() = default;

  virtual void apply(const VoxelStep& step) = 0;
  // Clears the votes, and adds each voter's weight throughout its cone.
  virtual void cast(const Ballot& ballot) = 0;
  // Turns each voter to the first node of its cone that has most votes.
  virtual void aim(const Ballot& ballot) = 0;
};

}  // namespace gpuimg
