#pragma once

#include "core/image/grid.hpp"
#include "core/ops/backend.hpp"
#include "core/ops/cones.hpp"

namespace gpuimg {

// What the kernels note about a whole frame, in the back end's memory.
struct Census {
  Voter heaviest = 0;
  std::uint32_t saw_non_finite = 0;
};

// The steps of iterative voting, on any slab of the grid.
class Voting {
 public:
  // What choose_voters() must see round its own nodes.
  static constexpr Offset slope_halo{0, 2, 2};

  Voting(Backend& backend, const VoteShape& shape, const Cones& cones);

  Offset reach() const { return reach_; }
  Index rounds() const { return std::ssize(shape_.half_angles); }

  Census* start_census();
  // `out` holds `own`, and `blurred` holds `held`.
  void choose_voters(View<const float> blurred, const Slab& held, const Slab& own, bool is_dark,
                     View<Voter> out);
  // After the last voter is chosen, and before the first vote.
  Census close_census();

  // The votes in `wanted`, from voters that hold `held`.
  Grid<Votes> cast(Index round, View<Voter> voters, const Slab& held, const Slab& wanted);
  void aim(Index round, View<Voter> voters, const Slab& own, View<Votes> votes, const Slab& voted);
  // The sums of the weights, times `scale`.
  Volume scores(View<const Votes> votes, double scale);

 private:
  Ballot ballot(Index round, View<Voter> voters, const Slab& from, View<Votes> votes,
                const Slab& to) const;

  Backend& backend_;
  VoteShape shape_;
  Compass compass_;
  Offset reach_;
  Index step_count_;
  std::vector<Index> mean_cones_;  // For each round.
  Buffer steps_, starts_, members_, census_;
  int exponent_bias_ = 0;
};

}  // namespace gpuimg
