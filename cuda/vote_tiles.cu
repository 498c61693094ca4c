#include "cuda/vote_tiles.cuh"

#include <cuda_pipeline.h>

#include <optional>

namespace gpuimg::cuda {
namespace {

constexpr int threads = 1024, warps = threads / warp_size;
constexpr int place_bits = 12, batch = 4;

struct Tiling {
  int side_bits, depth;  // A tile is square in x and y.
  int3 box;              // The tile with its halo.
  int team_bits;         // So many lanes share a voter.
  BlockGrid grid;

  constexpr int places() const { return depth << 2 * side_bits; }
  constexpr int nodes() const { return box.x * box.y * box.z; }
  constexpr int index(int x, int y, int z) const { return (z * box.y + y) * box.x + x; }
  constexpr int3 offset(int place) const {
    const int mask = (1 << side_bits) - 1;
    return {place & mask, place >> side_bits & mask, place >> 2 * side_bits};
  }
  Index shared_bytes(Index steps) const {
    return Index{nodes()} * sizeof(Votes) + 4 * (places() + steps + 1);
  }
};

// A block's view of its tile. Shared memory holds the box, and then what is listed here.
class Tile {
 public:
  __device__ Tile(const Ballot& ballot, const Tiling& tiling, Votes* box)
      : ballot_(ballot),
        tiling_(tiling),
        count_(reinterpret_cast<unsigned*>(box + tiling.nodes())),
        voters_(count_ + 1),
        steps_(voters_ + tiling.places()) {
    const Offset block = tiling.grid.block();
    corner_ = {block.x << tiling.side_bits, block.y << tiling.side_bits, block.z * tiling.depth};
    if (threadIdx.x == 0) *count_ = 0;
    __syncthreads();
  }

  // Lists the voters, and the steps as their distance in the box and 16 bits of `payload`.
  __device__ void gather(std::uint16_t ConeStep::*payload) const {
    const Extent extent = ballot_.voters.extent;
    Voter found[(1 << place_bits) / threads];
#pragma unroll
    for (int place = threadIdx.x; Voter & voter : found) {
      const int3 p = tiling_.offset(place);
      const bool exists = p.z < tiling_.depth && corner_.x + p.x < extent.x &&
                          corner_.y + p.y < extent.y && corner_.z + p.z < extent.z;
      voter = exists ? voter_at(p) : 0;
      place += threads;
    }
    const Offset reach = ballot_.reach;
    for (int i = threadIdx.x; i < ballot_.step_count; i += threads) {
      const ConeStep step = ballot_.steps[i];
      steps_[i] =
          static_cast<unsigned>(tiling_.index(step.x + reach.x, step.y + reach.y, step.z + reach.z))
              << 16 |
          step.*payload;
    }
#pragma unroll
    for (int place = threadIdx.x; const Voter voter : found) {
      if (voter != 0) voters_[atomicAdd(count_, 1)] = direction_of(voter) << place_bits | place;
      place += threads;
    }
  }

  // Calls visit(node in the box, the same among the votes or null).
  template <class Visit>
  __device__ void for_each_node(Visit visit) const {
    const int3 box = tiling_.box;
    const Extent extent = ballot_.votes.extent;
    const Offset reach = ballot_.reach, origin = ballot_.origin;
    const Offset first{corner_.x + origin.x - reach.x, corner_.y + origin.y - reach.y,
                       corner_.z + origin.z - reach.z};
    const auto inside = [&](int axis, int at) {
      return static_cast<std::uint64_t>(first[axis] + at) <
             static_cast<std::uint64_t>(extent[axis]);
    };
    for (int y = threadIdx.x / warp_size; y < box.y; y += warps) {
      for (int x = threadIdx.x % warp_size; x < box.x; x += warp_size) {
        const bool has_column = inside(0, x) && inside(1, y);
        Votes* votes = ballot_.votes.row(first.y + y, first.z) + first.x + x;
#pragma unroll 4
        for (int z = 0; z < box.z; ++z, votes += ballot_.votes.plane)
          visit(tiling_.index(x, y, z), has_column && inside(2, z) ? votes : nullptr);
      }
    }
  }

  // What one lane of a team needs to know of a voter. Beyond the list, its cone is empty.
  struct Turn {
    int3 place;
    Voter voter;
    unsigned member, end;
  };

  // All lanes of a warp take equally many turns.
  template <class Visit>
  __device__ void for_each_turn(Visit visit) const {
    const unsigned count = *count_, teams = threads >> tiling_.team_bits;
    const auto fetch = [&](unsigned i) {
      if (i >= count) return Turn{};
      const int3 place = tiling_.offset(voters_[i] % (1 << place_bits));
      const std::uint32_t* starts = ballot_.starts + (voters_[i] >> place_bits);
      return Turn{place, voter_at(place), __ldg(starts), __ldg(starts + 1)};
    };
    unsigned i = threadIdx.x >> tiling_.team_bits;
    for (Turn next = fetch(i); __any_sync(all_lanes, i < count);) {
      const Turn turn = next;
      next = fetch(i += teams);
      visit(turn);
    }
  }

  // Calls visit(node in the box, step) for this lane's part of the cone, in file order.
  template <class Visit>
  __device__ void for_each_step(const Turn& turn, Visit visit) const {
    const unsigned team = 1U << tiling_.team_bits;
    const int start = tiling_.index(turn.place.x, turn.place.y, turn.place.z);
    for (unsigned member = turn.member + threadIdx.x % team; member < turn.end;
         member += batch * team) {
      unsigned steps[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i)
        steps[i] = __ldg(ballot_.members + min(member + i * team, turn.end - 1));
#pragma unroll
      for (unsigned& step : steps) step = steps_[step];
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (member + i * team < turn.end) visit(start + (steps[i] >> 16), steps[i]);
      }
    }
  }

  __device__ Voter& voter_at(int3 p) const {
    return ballot_.voters.row(corner_.y + p.y, corner_.z + p.z)[corner_.x + p.x];
  }

 private:
  const Ballot& ballot_;
  const Tiling& tiling_;
  Offset corner_;
  unsigned *count_, *voters_, *steps_;
};

extern __shared__ Votes box[];

// Shared memory has no 64-bit atomic addition, so the halves are added in turn, with the carry.
__global__ void __launch_bounds__(threads)
    cast_kernel(const __grid_constant__ Ballot ballot, const __grid_constant__ Tiling tiling) {
  const Tile tile(ballot, tiling, box);
  auto *const low = reinterpret_cast<unsigned*>(box), *const high = low + tiling.nodes();
  for (int i = threadIdx.x; i < tiling.nodes(); i += threads) box[i] = 0;
  tile.gather(&ConeStep::share);
  __syncthreads();
  tile.for_each_turn([&](const Tile::Turn& turn) {
    const Votes weight = ballot.weight_of(turn.voter);
    tile.for_each_step(turn, [&](int node, unsigned step) {
      const Votes votes = weight * (step & 0xffff);
      const unsigned before = atomicAdd(low + node, static_cast<unsigned>(votes));
      atomicAdd(high + node, static_cast<unsigned>((votes + before) >> 32));
    });
  });
  __syncthreads();
  tile.for_each_node([&](int node, Votes* total) {
    const Votes votes = Votes{high[node]} << 32 | low[node];
    if (votes != 0 && total != nullptr) atomicAdd(total, votes);
  });
}

__global__ void __launch_bounds__(threads)
    aim_kernel(const __grid_constant__ Ballot ballot, const __grid_constant__ Tiling tiling) {
  const Tile tile(ballot, tiling, box);
  tile.for_each_node([&](int node, const Votes* votes) {
    if (votes == nullptr) box[node] = 0;
    if (votes != nullptr) __pipeline_memcpy_async(box + node, votes, sizeof(Votes));
  });
  __pipeline_commit();
  tile.gather(&ConeStep::direction);
  __pipeline_wait_prior(0);
  __syncthreads();
  tile.for_each_turn([&](const Tile::Turn& turn) {
    Strongest best;
    tile.for_each_step(turn, [&](int node, unsigned step) { best.offer(box[node], step); });
    best.pool(all_lanes, 1 << tiling.team_bits);
    if (threadIdx.x % (1U << tiling.team_bits) == 0 && best.votes > 0) {
      tile.voter_at(turn.place) = turned(turn.voter, best.step & 0xffff);
    }
  });
}

std::optional<Tiling> plan_tiles(const Device& device, const Ballot& ballot) {
  const Offset reach = ballot.reach;
  const Extent extent = ballot.voters.extent;
  if (std::max({reach.x, reach.y, reach.z}) > 64) return std::nullopt;
  const int side_bits = reach.z == 0 ? 6 : 4, side = 1 << side_bits;
  // About the root of the cone's size was quickest.
  const int team_bits =
      std::min<int>(std::bit_width(static_cast<Votes>(ballot.mean_cone / 2)) / 2, 5);
  for (Index most = std::min<Index>(1 << (place_bits - 2 * side_bits), extent.z); most > 0;
       --most) {
    const Index layers = ceil_div(extent.z, most);
    const auto depth = static_cast<int>(ceil_div(extent.z, layers));
    const Tiling tiling{side_bits, depth,
                        make_int3(side + 2 * reach.x, side + 2 * reach.y, depth + 2 * reach.z),
                        team_bits, BlockGrid({extent.x, extent.y, layers}, side, side)};
    if (tiling.shared_bytes(ballot.step_count) >
        static_cast<Index>(device.properties().sharedMemPerBlockOptin))
      continue;
    if (tiling.nodes() > tiling.places() * ballot.mean_cone) break;
    return tiling;
  }
  return std::nullopt;
}

bool run_in_tiles(Device& device, const Ballot& ballot, void (*kernel)(Ballot, Tiling)) {
  const std::optional<Tiling> tiling = plan_tiles(device, ballot);
  if (!tiling) return false;
  // Always the most, since other threads launch it too.
  GPUIMG_CUDA_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                         device.properties().sharedMemPerBlockOptin));
  device.launch(kernel, tiling->grid.count, threads, tiling->shared_bytes(ballot.step_count),
                ballot, *tiling);
  return true;
}

}  // namespace

bool cast_in_tiles(Device& device, const Ballot& ballot) {
  return run_in_tiles(device, ballot, cast_kernel);
}

bool aim_in_tiles(Device& device, const Ballot& ballot) {
  return run_in_tiles(device, ballot, aim_kernel);
}

}  // namespace gpuimg::cuda
