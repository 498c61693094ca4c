#pragma once

#include "core/ops/votes/ballot.hpp"
#include "cuda/device.cuh"

// Votes in global memory are as slow as its atomics. Here a block keeps all the nodes that its
// tile of voters can reach in shared memory, which pays where cones are large beside that halo.
namespace gpuimg::cuda {

// The node with the most votes in a cone. Steps are numbered in file order, and the first wins a
// tie.
struct Strongest {
  Votes votes = 0;
  unsigned step = 0;

  // In rising order of steps.
  __device__ void offer(Votes their_votes, unsigned their_step) {
    if (their_votes > votes) *this = {their_votes, their_step};
  }

  // Gives all lanes of a team the best of theirs.
  __device__ void pool(unsigned lanes, int team_size) {
    for (int distance = 1; distance < team_size; distance *= 2) {
      const Strongest theirs{__shfl_xor_sync(lanes, votes, distance),
                             __shfl_xor_sync(lanes, step, distance)};
      if (theirs.votes > votes || (theirs.votes == votes && theirs.step < step)) *this = theirs;
    }
  }
};

// These do nothing, and return false, where tiles would not pay or fit.
bool cast_in_tiles(Device& device, const Ballot& ballot);
bool aim_in_tiles(Device& device, const Ballot& ballot);

}  // namespace gpuimg::cuda
