#include "core/ops/voting.hpp"

#include "core/ops/vote_primitives.hpp"

namespace gpuimg {
namespace {

Offset origin_of(const Slab& part, const Slab& in) {
  return {0, part.y.begin - in.y.begin, part.z.begin - in.z.begin};
}

}  // namespace

Voting::Voting(Backend& backend, const VoteShape& shape, const Cones& cones)
    : backend_(backend),
      shape_(shape),
      compass_(cones.compass),
      reach_(cones.reach),
      step_count_(std::ssize(cones.steps)),
      steps_(backend.to_back_end(cones.steps)),
      starts_(backend.to_back_end(cones.starts)),
      members_(backend.to_back_end(cones.members)) {
  const Index directions = compass_.count();
  for (Index first = 0; first < rounds() * directions; first += directions) {
    mean_cones_.push_back((cones.starts[first + directions] - cones.starts[first]) / directions);
  }
}

Census* Voting::start_census() {
  census_ = backend_.to_back_end(std::vector<Census>(1));
  return as<Census>(census_);
}

void Voting::choose_voters(View<const float> blurred, const Slab& held, const Slab& own,
                           bool is_dark, View<Voter> out) {
  Slopes slopes{blurred};
  for (int axis = 0; axis < 3; ++axis) {
    slopes.scale[axis] = static_cast<float>(is_dark ? -shape_.radius[axis] : shape_.radius[axis]);
  }
  const Volume steepness = backend_.make_volume(blurred.extent);
  backend_.votes().apply(TakeSteepness{slopes, steepness.view});
  backend_.votes().apply(ChooseVoters{slopes, steepness.view, compass_, shape_.edges_only,
                                      origin_of(own, held), out, &as<Census>(census_)->heaviest});
}

Census Voting::close_census() {
  const Census census = backend_.to_host(as<Census>(census_), 1).front();
  // No sum reaches 2⁶³, even with the heaviest weight from every node within reach.
  const auto used_bits =
      static_cast<int>(std::bit_width(static_cast<Votes>(step_count_) * full_share)) +
      fraction_bits + 1;
  exponent_bias_ = exponent_of(census.heaviest) - (63 - used_bits);
  return census;
}

Ballot Voting::ballot(Index round, View<Voter> voters, const Slab& from, View<Votes> votes,
                      const Slab& to) const {
  return {voters,
          votes,
          origin_of(from, to),
          as<ConeStep>(steps_),
          step_count_,
          as<std::uint32_t>(starts_) + round * compass_.count(),
          as<std::uint32_t>(members_),
          reach_,
          exponent_bias_,
          mean_cones_[round]};
}

Grid<Votes> Voting::cast(Index round, View<Voter> voters, const Slab& held, const Slab& wanted) {
  Grid<Votes> votes(backend_.memory(), wanted.extent(voters.extent.x));
  backend_.votes().cast(ballot(round, voters, held, votes.view, wanted));
  return votes;
}

void Voting::aim(Index round, View<Voter> voters, const Slab& own, View<Votes> votes,
                 const Slab& voted) {
  backend_.votes().aim(ballot(round, voters, own, votes, voted));
}

Volume Voting::scores(View<const Votes> votes, double scale) {
  constexpr int float_bias = 127;
  Volume out = backend_.make_volume(votes.extent);
  backend_.votes().apply(
      ScoreVotes{votes, std::ldexp(scale / full_share, exponent_bias_ - float_bias - fraction_bits),
                 out.view});
  return out;
}

}  // namespace gpuimg
