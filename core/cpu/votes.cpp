#include "core/cpu/votes.hpp"

#include <span>
#include <vector>

#include "core/cpu/for_each_voxel.hpp"

namespace gpuimg {

// Its only row is a list of cells, each of which takes hundreds of samples.
static void apply_to_row(const MeasureShapes& step, Index y, Index z) {
  parallel_ranges(step.count, 2048, [&](Range cells) {
    for (Index i = cells.begin; i < cells.end; ++i) step(i, y, z);
  });
}

namespace {

using Cone = std::span<const std::uint32_t>;

// Walks the cones of one round. A step is one distance in memory.
class ConeWalk {
 public:
  explicit ConeWalk(const Ballot& ballot) : ballot_(ballot), distances_(ballot.step_count) {
    for (Index i = 0; i < ballot.step_count; ++i) {
      const ConeStep step = ballot.steps[i];
      distances_[i] = step.z * ballot.votes.plane + step.y * ballot.votes.pitch + step.x;
    }
  }

  // Calls visit(voter, its cone, votes_at) for the voters of a tile. votes_at(member) is a node's
  // votes, or `beyond` where it lies outside. Hardly any branch hangs on the data.
  template <class Visit>
  void for_each_voter(const Box& tile, Votes& beyond, Visit visit) const {
    const Offset origin = ballot_.origin;
    const Index* const distances = distances_.data();
    std::vector<Place> places(tile.x.size() * tile.y.size());
    for (Index z = tile.z.begin; z < tile.z.end; ++z) {
      Index count = 0;
      for (Index y = tile.y.begin; y < tile.y.end; ++y) {
        prefetch_next_plane(tile, y, z);
        Voter* const voters = ballot_.voters.row(y, z);
        for (Index x = tile.x.begin; x < tile.x.end; ++x) {
          places[count] = {voters + x, x + origin.x, y + origin.y};
          count += voters[x] != 0 ? 1 : 0;
        }
      }
      for (Index i = 0; i < count; ++i) {
        const Cone later = cone_of(*places[std::min(i + 3, count - 1)].voter);
        for (Index line = 0; line < 3; ++line) __builtin_prefetch(later.data() + 16 * line);
        Voter& voter = *places[i].voter;
        const Offset p{places[i].x, places[i].y, z + origin.z};
        Votes* const own = ballot_.votes.row(p.y, p.z) + p.x;
        if (is_far_from_borders(p)) {
          visit(voter, cone_of(voter),
                [=](std::uint32_t member) -> Votes& { return own[distances[member]]; });
          continue;
        }
        visit(voter, cone_of(voter), [&](std::uint32_t member) -> Votes& {
          const std::array<Votes*, 2> choice{&beyond, own + distances[member]};
          return *choice[is_inside(p, ballot_.steps[member]) ? 1 : 0];
        });
      }
    }
  }

 private:
  struct Place {
    Voter* voter;
    Index x, y;  // Among the votes.
  };

  // Cones meet the nodes in no order that the hardware could foresee. Each row of a tile fetches
  // its share of the plane that comes into reach next.
  void prefetch_next_plane(const Box& tile, Index y, Index z) const {
    const Offset origin = ballot_.origin, reach = ballot_.reach;
    const Index height = tile.y.size(), row = y - tile.y.begin, rows = height + 2 * reach.y;
    for (Index x = tile.x.begin; x < tile.x.end + 15; x += 16)
      __builtin_prefetch(ballot_.voters.row(y, z + 1) + x);
    for (Index i = row * rows / height; i < (row + 1) * rows / height; ++i) {
      const Votes* const votes =
          ballot_.votes.row(origin.y + tile.y.begin - reach.y + i, origin.z + z + reach.z + 1);
      for (Index x = tile.x.begin - reach.x; x < tile.x.end + reach.x + 7; x += 8)
        __builtin_prefetch(votes + origin.x + x, 0, 2);
    }
  }

  Cone cone_of(Voter voter) const {
    const std::uint32_t* const start = ballot_.starts + direction_of(voter);
    return {ballot_.members + start[0], ballot_.members + start[1]};
  }
  bool is_inside(Offset p, ConeStep step) const {
    const auto [width, height, depth] = ballot_.votes.extent;
    const Index x = p.x + step.x, y = p.y + step.y, z = p.z + step.z;
    return (x | y | z | (width - 1 - x) | (height - 1 - y) | (depth - 1 - z)) >= 0;
  }
  bool is_far_from_borders(Offset p) const {
    const Offset reach = ballot_.reach;
    const Extent extent = ballot_.votes.extent;
    return p.x >= reach.x && p.y >= reach.y && p.z >= reach.z && p.x + reach.x < extent.x &&
           p.y + reach.y < extent.y && p.z + reach.z < extent.z;
  }

  Ballot ballot_;
  std::vector<Index> distances_;
};

void cast_tile(const Ballot& ballot, const ConeWalk& walk, const Box& tile) {
  Votes dropped = 0;
  const ConeStep* const steps = ballot.steps;
  walk.for_each_voter(tile, dropped, [&](Voter voter, Cone cone, auto votes_at) {
    const Votes weight = ballot.weight_of(voter);
    for (const std::uint32_t member : cone) votes_at(member) += weight * steps[member].share;
  });
}

void aim_tile(const Ballot& ballot, const ConeWalk& walk, const Box& tile) {
  Votes none = 0;
  walk.for_each_voter(tile, none, [&](Voter& voter, Cone cone, auto votes_at) {
    Votes most = 0;
    std::uint32_t best = 0;
    for (const std::uint32_t member : cone) {
      const Votes votes = votes_at(member);
      // Members rise, so this takes the last that beat all before it, with no branch.
      best = std::max(best, member & -static_cast<std::uint32_t>(votes > most));
      most = std::max(most, votes);
    }
    if (most > 0) voter = turned(voter, ballot.steps[best].direction);
  });
}

constexpr Index cone_cost = 16;  // For each node, in parallel_ranges' terms.

// What a tile's plane reaches stays in the cache. Tiles are at least twice the reach wide, so every
// second one along each axis can vote at once.
Extent tile_for(const Ballot& ballot) {
  const Offset reach = ballot.reach;
  const Extent least{std::max<Index>(2 * reach.x, 64), std::max<Index>(2 * reach.y, 16),
                     std::max<Index>(2 * reach.z, 1)};
  Extent tile{least.x, reach.z == 0 ? 4 * least.y : least.y, 8 * least.z};
  const auto too_few = [&] {
    return count_blocks(ballot.voters.extent, tile) < 64 * thread_count();
  };
  while (tile.z > least.z && too_few()) tile.z /= 2;
  if (too_few()) tile.x = std::max<Index>(2 * reach.x, 32);
  return tile;
}

template <class Visit>
void for_each_tile(const std::vector<Box>& tiles, Extent tile, Visit visit) {
  parallel_ranges(std::ssize(tiles), cone_cost * tile.voxels(), [&](Range part) {
    for (Index i = part.begin; i < part.end; ++i) visit(tiles[i]);
  });
}

}  // namespace

void CpuVotes::for_each_frame(const Ballot& ballot, void (CpuVotes::*work)(const Ballot&)) {
  parallel_ranges(ballot.frames, cone_cost * ballot.voters.extent.voxels(), [&](Range frames) {
    for (Index frame = frames.begin; frame < frames.end; ++frame)
      (this->*work)(ballot.frame(frame));
  });
}

void CpuVotes::apply(const VoxelStep& step) {
  std::visit([](const auto& chosen) { for_each_voxel(chosen); }, step);
}

void CpuVotes::cast(const Ballot& ballot) {
  if (ballot.frames > 1) return for_each_frame(ballot, &CpuVotes::cast);
  parallel_ranges(ballot.votes.extent.rows(), ballot.votes.extent.x, [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      std::fill_n(ballot.votes.row(row), ballot.votes.extent.x, 0);
    }
  });
  const ConeWalk walk(ballot);
  const Extent size = tile_for(ballot);
  std::array<std::vector<Box>, 8> phases;
  for (const Box& tile : cut(ballot.voters.extent, size, 0)) {
    const Offset p = tile.corner();
    phases[p.x / size.x % 2 + p.y / size.y % 2 * 2 + p.z / size.z % 2 * 4].push_back(tile);
  }
  for (const std::vector<Box>& tiles : phases)
    for_each_tile(tiles, size, [&](const Box& tile) { cast_tile(ballot, walk, tile); });
}

void CpuVotes::aim(const Ballot& ballot) {
  if (ballot.frames > 1) return for_each_frame(ballot, &CpuVotes::aim);
  const ConeWalk walk(ballot);
  const Extent size = tile_for(ballot);
  for_each_tile(cut(ballot.voters.extent, size, 0), size,
                [&](const Box& tile) { aim_tile(ballot, walk, tile); });
}

}  // namespace gpuimg
