#include "core/ops/votes/voting.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace gpuimg {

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

Census Voting::census() { return backend_.to_host(as<Census>(census_), 1).front(); }

void Voting::choose_voters(Nodes<const float> blurred, bool is_dark, Nodes<Voter> out) {
  Slopes slopes{.blurred = blurred.view, .depth = static_cast<std::uint32_t>(blurred.box.z.size())};
  for (int axis = 0; axis < 3; ++axis) {
    slopes.scale[axis] = static_cast<float>(is_dark ? -shape_.radius[axis] : shape_.radius[axis]);
  }
  const Volume steepness = backend_.make_volume(blurred.view.extent);
  backend_.votes().apply(TakeSteepness{slopes, steepness.view});
  backend_.votes().apply(ChooseVoters{slopes, steepness.view, compass_, shape_.edges_only,
                                      out.box.within(blurred.box).corner(), out.view,
                                      as<Census>(census_)});
}

void Voting::scale_to(Voter heaviest, Voter lightest) {
  // No sum reaches 2⁶³, even with the heaviest weight from every node within reach.
  const auto used_bits =
      static_cast<int>(std::bit_width(static_cast<Votes>(step_count_) * full_share)) +
      fraction_bits + 1;
  exponent_bias_ = exponent_of(heaviest) - (63 - used_bits);
  unused_bits_ = std::clamp(exponent_of(lightest) - exponent_bias_, 0, 63);
}

Ballot Voting::ballot(Index round, Nodes<Voter> voters, Nodes<Votes> votes) const {
  // With no reach along z, frames are only more planes.
  const Index frames = reach_.z == 0 ? 1 : voters.box.frames;
  return {voters.view.frame(0, frames),
          votes.view.frame(0, frames),
          voters.box.within(votes.box).corner(),
          as<ConeStep>(steps_),
          step_count_,
          as<std::uint32_t>(starts_) + round * compass_.count(),
          as<std::uint32_t>(members_),
          reach_,
          exponent_bias_,
          unused_bits_,
          compass_.count(),
          mean_cones_[round],
          frames};
}

Nodes<Votes> Voting::cast(Index round, Nodes<Voter> voters, const Box& wanted, const Buffer& room) {
  const Nodes<Votes> votes{votes_in(as<Votes>(room), wanted.extent()), wanted};
  backend_.votes().cast(ballot(round, voters, votes));
  return votes;
}

void Voting::aim(Index round, Nodes<Voter> voters, Nodes<Votes> votes) {
  backend_.votes().aim(ballot(round, voters, votes));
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
