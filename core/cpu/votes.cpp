#include "core/cpu/votes.hpp"

#include <vector>

#include "core/cpu/for_each_voxel.hpp"

namespace gpuimg {

namespace {

// Walks the cones of one round. Away from the borders a step is one distance in memory.
class ConeWalk {
 public:
  explicit ConeWalk(const Ballot& ballot) : ballot_(ballot), distances_(ballot.step_count) {
    for (Index i = 0; i < ballot.step_count; ++i) {
      const ConeStep step = ballot.steps[i];
      distances_[i] = step.z * ballot.votes.plane + step.y * ballot.votes.pitch + step.x;
    }
  }

  template <class Visit>
  void operator()(Offset p, Voter voter, Visit visit) const {
    const std::uint32_t* member = ballot_.members + ballot_.starts[direction_of(voter)];
    const std::uint32_t* const end = ballot_.members + ballot_.starts[direction_of(voter) + 1];
    const ConeStep* const steps = ballot_.steps;
    if (is_far_from_borders(p)) {
      Votes* const own = ballot_.target(p, {});
      const Index* const distances = distances_.data();
      for (; member != end; ++member) visit(own[distances[*member]], steps[*member]);
      return;
    }
    for (; member != end; ++member) {
      if (Votes* votes = ballot_.target(p, steps[*member])) visit(*votes, steps[*member]);
    }
  }

 private:
  bool is_far_from_borders(Offset p) const {
    for (int axis = 0; axis < 3; ++axis) {
      const Index at = p[axis] + ballot_.origin[axis], reach = ballot_.reach[axis];
      if (at < reach || at + reach >= ballot_.votes.extent[axis]) return false;
    }
    return true;
  }

  Ballot ballot_;
  std::vector<Index> distances_;
};

void cast_row(const Ballot& ballot, const ConeWalk& walk, Index y, Index z) {
  const Voter* voters = ballot.voters.row(y, z);
  for (Index x = 0; x < ballot.voters.extent.x; ++x) {
    if (voters[x] == 0) continue;
    const Votes weight = ballot.weight_of(voters[x]);
    walk({x, y, z}, voters[x],
         [weight](Votes& votes, const ConeStep& step) { votes += weight * step.share; });
  }
}

constexpr Index cone_cost = 16;  // For each node, in parallel_ranges' terms.

}  // namespace

void CpuVotes::apply(const VoxelStep& step) {
  std::visit([](const auto& chosen) { for_each_voxel(chosen); }, step);
}

// Tiles of rows are twice the reach wide, so every second one along each axis can vote at once.
void CpuVotes::cast(const Ballot& ballot) {
  parallel_ranges(ballot.votes.extent.rows(), ballot.votes.extent.x, [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      std::fill_n(ballot.votes.row(row), ballot.votes.extent.x, 0);
    }
  });
  const ConeWalk walk(ballot);
  const Extent extent = ballot.voters.extent;
  const Index height = std::max<Index>(2 * ballot.reach.y, 1),
              depth = std::max<Index>(2 * ballot.reach.z, 1);
  const Index down = ceil_div(extent.y, 2 * height), layers = ceil_div(extent.z, 2 * depth);
  for (Index phase = 0; phase < 4; ++phase) {
    parallel_ranges(down * layers, cone_cost * extent.x * height * depth, [&](Range tiles) {
      for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
        const Index top = (tile % down * 2 + phase % 2) * height;
        const Index front = (tile / down * 2 + phase / 2) * depth;
        for (Index z = front; z < std::min(front + depth, extent.z); ++z) {
          for (Index y = top; y < std::min(top + height, extent.y); ++y)
            cast_row(ballot, walk, y, z);
        }
      }
    });
  }
}

void CpuVotes::aim(const Ballot& ballot) {
  const ConeWalk walk(ballot);
  const Extent extent = ballot.voters.extent;
  parallel_ranges(extent.rows(), cone_cost * extent.x, [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index y = row % extent.y, z = row / extent.y;
      Voter* voters = ballot.voters.row(y, z);
      for (Index x = 0; x < extent.x; ++x) {
        if (voters[x] == 0) continue;
        Votes most = 0;
        const ConeStep* best = nullptr;
        walk({x, y, z}, voters[x], [&](Votes votes, const ConeStep& step) {
          best = votes > most ? &step : best;
          most = std::max(most, votes);
        });
        if (best != nullptr) voters[x] = turned(voters[x], best->direction);
      }
    }
  });
}

}  // namespace gpuimg
