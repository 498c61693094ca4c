#pragma once

#include <compare>
#include <vector>

#include "core/image/geometry.hpp"
#include "core/ops/votes/ballot.hpp"

namespace gpuimg {

// How votes are cast. Lengths are in nodes of the grid that is voted on, and 0 along a flat axis.
struct VoteShape {
  Vector3 radius{}, reach{};
  Vector3 sigma{};                  // Of the blur before voting.
  Vector3 smoothing{};              // Of the blur of the votes.
  std::vector<double> half_angles;  // In degrees, for each round.
  bool edges_only = true;
  double fading = 0;  // The part of its weight that a vote has lost at full reach.

  auto operator<=>(const VoteShape&) const = default;
};

// The nodes in every direction's cone in every round, in the form that a Ballot takes.
struct Cones {
  // Throws Error where the table would be empty or too large.
  explicit Cones(const VoteShape& shape);

  Compass compass;
  Offset reach;
  std::vector<ConeStep> steps;
  std::vector<std::uint32_t> starts;  // compass.count() for each round, and one more.
  std::vector<std::uint32_t> members;
};

}  // namespace gpuimg
