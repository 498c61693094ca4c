#pragma once

#include <mutex>

#include "core/backend/backend.hpp"
#include "core/ops/votes/cones.hpp"

namespace gpuimg {

// All that follows from a VoteShape alone, which the inputs of a batch mostly share. What the votes
// mean depends on every setting, so it is found by voting on made-up images.
class VoteModel {
 public:
  explicit VoteModel(const VoteShape& shape) : shape(shape), cones(shape) {}

  // Unless that has been done. Any thread may call it. Throws Error.
  void calibrate(Backend& backend, bool with_noise);

  const VoteShape shape;
  const Cones cones;
  // The votes at the centre of a ball of the cells' radius with a contrast of 1.
  double ball_votes = 0;
  // The most votes in a sample of white noise whose deviation is 1 after the blur.
  double noise_votes = 0;

 private:
  std::mutex mutex_;
};

}  // namespace gpuimg
