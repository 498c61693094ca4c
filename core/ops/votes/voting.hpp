#pragma once

#include <vector>

#include "core/backend/backend.hpp"
#include "core/ops/votes/cones.hpp"

namespace gpuimg {

// Voters, or votes, and the box of the grid that they lie in.
template <class T>
struct Nodes {
  View<T> view;
  Box box;

  Nodes crop(const Box& part) const { return {view.crop(part.within(box)), part}; }
};

// Long rows of votes fill an odd number of cache lines, and large planes an odd number of rows.
// Otherwise a cone's nodes would fall into a few sets of the cache.
constexpr View<Votes> votes_in(Votes* room, Extent extent) {
  const Index pitch = extent.x < 128 ? extent.x : 8 * (ceil_div(extent.x, 8) | 1);
  return {room, extent, pitch, pitch * (extent.y < 32 ? extent.y : extent.y | 1)};
}
constexpr Index votes_bytes(Extent extent) {
  return votes_in(nullptr, extent).plane * extent.z * Index{sizeof(Votes)};
}

// The steps of iterative voting, on any box of the grid.
class Voting {
 public:
  // What choose_voters() must see round its own nodes.
  static constexpr Offset slope_halo{2, 2, 2};

  Voting(Backend& backend, const VoteShape& shape, const Cones& cones);

  Index rounds() const { return std::ssize(shape_.half_angles); }

  Census* start_census();  // In the back end's memory.
  Census census();
  void choose_voters(Nodes<const float> blurred, bool is_dark, Nodes<Voter> out);

  // Comes before the first vote. Weights have some 32 bits below the heaviest. As long as none
  // loses a bit, the scores do not depend on the scale.
  void scale_to(Voter heaviest, Voter lightest);
  bool is_exact(Voter voter) const { return exponent_of(voter) >= exponent_bias_; }

  // The votes in `wanted`, which are put into `room` of votes_bytes().
  Nodes<Votes> cast(Index round, Nodes<Voter> voters, const Box& wanted, const Buffer& room);
  void aim(Index round, Nodes<Voter> voters, Nodes<Votes> votes);
  // The sums of the weights, times `scale`.
  Volume scores(View<const Votes> votes, double scale);

 private:
  Ballot ballot(Index round, Nodes<Voter> voters, Nodes<Votes> votes) const;

  Backend& backend_;
  VoteShape shape_;
  Compass compass_;
  Offset reach_;
  Index step_count_;
  std::vector<Index> mean_cones_;  // For each round.
  Buffer steps_, starts_, members_, census_;
  int exponent_bias_ = 0, unused_bits_ = 0;
};

}  // namespace gpuimg
