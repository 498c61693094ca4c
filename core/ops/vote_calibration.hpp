#pragma once

#include "core/ops/voting.hpp"

namespace gpuimg {

// What the votes mean depends on every setting, so it is found by voting on made-up images.

// The votes at the centre of a ball of the cells' radius with a contrast of 1.
double votes_for_ball(Backend& backend, const VoteShape& shape, Voting& voting);

// The most votes in a sample of white noise whose deviation is 1 after the blur.
double votes_for_noise(Backend& backend, const VoteShape& shape, Voting& voting);

}  // namespace gpuimg
