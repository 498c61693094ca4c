#include "cuda/vote_tiles.cuh"

#include <cuda_pipeline.h>

#include <optional>

namespace gpuimg::cuda {
namespace {

constexpr int threads = 1024, warps = threads / warp_size;
constexpr int place_bits = 12;

struct Tiling {
  int side_bits, depth;  // A tile is square in x and y.
  int3 box;              // The tile with its halo.
  int team_bits;         // So many lanes share a voter.
  int layers;            // A block goes through so many tiles along z.
  unsigned runs;         // Blocks along z in one frame.
  BlockGrid grid;
  // The cones for this box: each node as its distance in the box and 16 bits of payload, in quads.
  const uint4* cones = nullptr;

  constexpr int places() const { return depth << 2 * side_bits; }
  constexpr int nodes() const { return box.x * box.y * box.z; }
  constexpr int index(int x, int y, int z) const { return (z * box.y + y) * box.x + x; }
  constexpr int3 offset(int place) const {
    const int mask = (1 << side_bits) - 1;
    return {place & mask, place >> side_bits & mask, place >> 2 * side_bits};
  }
  Index shared_bytes() const { return Index{nodes()} * sizeof(Votes) + 4 * (places() + 2); }
};

// Each cone starts on a quad of its own.
__device__ Range quads_of(const Ballot& ballot, int direction) {
  const unsigned first = __ldg(ballot.starts), begin = __ldg(ballot.starts + direction),
                 end = __ldg(ballot.starts + direction + 1);
  const unsigned quad = (begin - first) / 4 + direction;
  return {quad, quad + (end - begin + 3) / 4};
}

// A block for each direction. A cone is padded with its last node, which gets no share there.
__global__ void list_cones_kernel(const __grid_constant__ Ballot ballot,
                                  const __grid_constant__ Tiling tiling, bool is_cast,
                                  unsigned* cones) {
  const Range quads = quads_of(ballot, blockIdx.x);
  const unsigned begin = ballot.starts[blockIdx.x], end = ballot.starts[blockIdx.x + 1];
  const Offset reach = ballot.reach;
  for (unsigned i = threadIdx.x; i < 4 * quads.size(); i += blockDim.x) {
    const ConeStep step = ballot.steps[ballot.members[min(begin + i, end - 1)]];
    const unsigned payload = !is_cast ? step.direction : begin + i < end ? step.share : 0;
    cones[4 * quads.begin + i] =
        static_cast<unsigned>(tiling.index(step.x + reach.x, step.y + reach.y, step.z + reach.z))
            << 16 |
        payload;
  }
}

// A block's view of its tile, which moves along z. Shared memory holds the box as a ring of planes,
// so that those which the next tile shares stay where they are, and then the list of voters.
class Tile {
 public:
  __device__ Tile(const Ballot& ballot, const Tiling& tiling, Votes* box)
      : ballot_(ballot),
        tiling_(tiling),
        counts_(reinterpret_cast<unsigned*>(box + tiling.nodes())),
        voters_(counts_ + 2) {
    const Offset block = tiling.grid.block();
    const Ballot frame = ballot.frame(static_cast<unsigned>(block.z) / tiling.runs);
    corner_ = {block.x << tiling.side_bits, block.y << tiling.side_bits,
               Index{static_cast<unsigned>(block.z) % tiling.runs} * tiling.layers * tiling.depth};
    first_voter_ = frame.voters.row(corner_.y, corner_.z) + corner_.x;
    votes_ = frame.votes.data;
    if (threadIdx.x < 2) counts_[threadIdx.x] = 0;
    fetch_voters(0);
    __syncthreads();
  }

  __device__ bool is_first() const { return layer_ == 0; }
  __device__ bool is_last() const {
    return layer_ + 1 == tiling_.layers || corner_.z + tiling_.depth >= ballot_.voters.extent.z;
  }
  __device__ void move_on() {
    ++layer_;
    corner_.z += tiling_.depth;
    first_voter_ += tiling_.depth * ballot_.voters.plane;
    ring_start_ = wrapped(ring_start_ + tiling_.index(0, 0, tiling_.depth));
  }

  // A barrier comes before and after. The next tile's voters are fetched meanwhile.
  __device__ void list_voters() {
    if (threadIdx.x == 0) counts_[(layer_ + 1) % 2] = 0;
#pragma unroll
    for (int place = threadIdx.x; const Voter voter : fetched_) {
      if (voter != 0)
        voters_[atomicAdd(counts_ + layer_ % 2, 1)] = direction_of(voter) << place_bits | place;
      place += threads;
    }
    if (!is_last()) fetch_voters(tiling_.depth);
  }

  // Calls visit(node in the ring, whether the votes have it, its place among them) for the box's
  // planes from `begin` up to `end`.
  template <class Visit>
  __device__ void for_each_node(int begin, int end, Visit visit) const {
    const int3 box = tiling_.box;
    const Extent extent = ballot_.votes.extent;
    const Offset reach = ballot_.reach, origin = ballot_.origin;
    const Offset first{corner_.x + origin.x - reach.x, corner_.y + origin.y - reach.y,
                       corner_.z + origin.z - reach.z};
    const auto inside = [&](int axis, int at) {
      return static_cast<std::uint64_t>(first[axis] + at) <
             static_cast<std::uint64_t>(extent[axis]);
    };
    const int front = static_cast<int>(max(-first.z, Index{0})),
              back = static_cast<int>(min(extent.z - first.z, Index{box.z}));
    for (int y = threadIdx.x / warp_size; y < box.y; y += warps) {
      for (int x = threadIdx.x % warp_size; x < box.x; x += warp_size) {
        const unsigned depth = inside(0, x) && inside(1, y) ? max(back - front, 0) : 0;
        Votes* votes = votes_ + (first.z + begin) * ballot_.votes.plane +
                       (first.y + y) * ballot_.votes.pitch + first.x + x;
        unsigned node = ring_start_ + tiling_.index(x, y, begin);
#pragma unroll 4
        for (int z = begin; z < end; ++z, votes += ballot_.votes.plane, node += box.x * box.y)
          visit(wrapped(node), static_cast<unsigned>(z - front) < depth, votes);
      }
    }
  }

  __device__ unsigned wrapped(unsigned node) const { return min(node, node - tiling_.nodes()); }

  // What one lane of a team needs to know of a voter. Beyond the list, its cone is empty.
  struct Turn {
    int3 place;
    Voter voter;
    unsigned quad, end;
  };

  // All lanes of a warp take equally many turns.
  template <class Visit>
  __device__ void for_each_turn(Visit visit) const {
    const unsigned count = counts_[layer_ % 2], teams = threads >> tiling_.team_bits;
    const auto fetch = [&](unsigned i) {
      if (i >= count) return Turn{};
      const int3 place = tiling_.offset(voters_[i] % (1 << place_bits));
      const Range quads = quads_of(ballot_, voters_[i] >> place_bits);
      return Turn{place, voter_at(place),
                  static_cast<unsigned>(quads.begin) + threadIdx.x % (1U << tiling_.team_bits),
                  static_cast<unsigned>(quads.end)};
    };
    unsigned i = threadIdx.x >> tiling_.team_bits;
    for (Turn next = fetch(i); __any_sync(all_lanes, i < count);) {
      const Turn turn = next;
      next = fetch(i += teams);
      visit(turn);
    }
  }

  // Calls visit(the start in the box, steps) with this lane's quads of the cone, in file order.
  template <class Visit>
  __device__ void for_each_quad(const Turn& turn, Visit visit) const {
    if (turn.quad >= turn.end) return;
    const unsigned team = 1U << tiling_.team_bits;
    const unsigned start =
        wrapped(ring_start_ + tiling_.index(turn.place.x, turn.place.y, turn.place.z));
    uint4 next = __ldg(tiling_.cones + turn.quad);
    for (unsigned quad = turn.quad; quad < turn.end;) {
      const auto steps = std::bit_cast<std::array<unsigned, 4>>(next);
      if ((quad += team) < turn.end) next = __ldg(tiling_.cones + quad);
      visit(start, steps);
    }
  }

  __device__ Voter& voter_at(int3 p) const {
    return first_voter_[p.z * ballot_.voters.plane + p.y * ballot_.voters.pitch + p.x];
  }

 private:
  __device__ void fetch_voters(int front) {
    const Extent extent = ballot_.voters.extent;
#pragma unroll
    for (int place = threadIdx.x; Voter & voter : fetched_) {
      const int3 p = tiling_.offset(place);
      const bool exists = p.z < tiling_.depth && corner_.x + p.x < extent.x &&
                          corner_.y + p.y < extent.y && corner_.z + front + p.z < extent.z;
      voter = exists ? voter_at({p.x, p.y, front + p.z}) : 0;
      place += threads;
    }
  }

  const Ballot& ballot_;
  const Tiling& tiling_;
  unsigned *counts_, *voters_;
  Offset corner_;
  Voter* first_voter_;
  Votes* votes_;
  int layer_ = 0;
  unsigned ring_start_ = 0;
  Voter fetched_[(1 << place_bits) / threads];
};

extern __shared__ Votes box[];

// Shared memory has no 64-bit atomic addition, so the halves are added in turn. Without their
// unused bits, most votes leave the high half as it is.
__global__ void __launch_bounds__(threads)
    cast_kernel(const __grid_constant__ Ballot ballot, const __grid_constant__ Tiling tiling) {
  auto *const low = reinterpret_cast<unsigned*>(box), *const high = low + tiling.nodes();
  for (int i = threadIdx.x; i < tiling.nodes(); i += threads) box[i] = 0;
  for (Tile tile(ballot, tiling, box);; tile.move_on()) {
    tile.list_voters();
    __syncthreads();
    tile.for_each_turn([&](const Tile::Turn& turn) {
      const Votes weight = ballot.weight_of(turn.voter) >> ballot.unused_bits;
      tile.for_each_quad(turn, [&](unsigned start, std::array<unsigned, 4> steps) {
        unsigned carries[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const Votes votes = weight * (steps[i] & 0xffff);
          steps[i] = tile.wrapped(start + (steps[i] >> 16));
          carries[i] = (votes + atomicAdd(low + steps[i], static_cast<unsigned>(votes))) >> 32;
        }
        if ((carries[0] | carries[1] | carries[2] | carries[3]) == 0) return;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (carries[i] != 0) atomicAdd(high + steps[i], carries[i]);
        }
      });
    });
    __syncthreads();
    tile.for_each_node(0, tile.is_last() ? tiling.box.z : tiling.depth,
                       [&](unsigned node, bool exists, Votes* total) {
                         const Votes votes = Votes{high[node]} << 32 | low[node];
                         high[node] = low[node] = 0;
                         if (votes != 0 && exists) atomicAdd(total, votes << ballot.unused_bits);
                       });
    if (tile.is_last()) return;
  }
}

__global__ void __launch_bounds__(threads)
    aim_kernel(const __grid_constant__ Ballot ballot, const __grid_constant__ Tiling tiling) {
  for (Tile tile(ballot, tiling, box);; tile.move_on()) {
    const int fresh = tiling.box.z - tiling.depth;
    tile.for_each_node(tile.is_first() ? 0 : fresh, tiling.box.z,
                       [&](unsigned node, bool exists, const Votes* votes) {
                         if (!exists) box[node] = 0;
                         if (exists) __pipeline_memcpy_async(box + node, votes, sizeof(Votes));
                       });
    __pipeline_commit();
    tile.list_voters();
    __pipeline_wait_prior(0);
    __syncthreads();
    tile.for_each_turn([&](const Tile::Turn& turn) {
      Strongest best;
      tile.for_each_quad(turn, [&](unsigned start, std::array<unsigned, 4> steps) {
#pragma unroll
        for (const unsigned step : steps) best.offer(box[tile.wrapped(start + (step >> 16))], step);
      });
      best.pool(all_lanes, 1 << tiling.team_bits);
      if (threadIdx.x % (1U << tiling.team_bits) == 0 && best.votes > 0)
        tile.voter_at(turn.place) = turned(turn.voter, best.step & 0xffff);
    });
    if (tile.is_last()) return;
    __syncthreads();
  }
}

std::optional<Tiling> plan_tiles(const Device& device, const Ballot& ballot) {
  const Offset reach = ballot.reach;
  const Extent extent = ballot.voters.extent;
  if (std::max({reach.x, reach.y, reach.z}) > 64) return std::nullopt;
  const int side_bits = reach.z == 0 ? 6 : 4, side = 1 << side_bits;
  // About the root of the cone's quads was quickest.
  const int team_bits =
      std::min<int>(std::bit_width(static_cast<Votes>(ballot.mean_cone / 8)) / 2, 5);
  for (Index most = std::min<Index>(1 << (place_bits - 2 * side_bits), extent.z); most > 0;
       --most) {
    const Index layers = ceil_div(extent.z, most);
    const auto depth = static_cast<int>(ceil_div(extent.z, layers));
    // Long runs share most planes, and enough blocks keep the last wave short.
    const Index columns = BlockGrid({extent.x, extent.y, ballot.frames}, side, side).count;
    const Index run = ceil_div(layers,
                               ceil_div(10 * device.properties().multiProcessorCount, columns)),
                runs = ceil_div(layers, run);
    const Tiling tiling{side_bits,
                        depth,
                        make_int3(side + 2 * reach.x, side + 2 * reach.y, depth + 2 * reach.z),
                        team_bits,
                        static_cast<int>(run),
                        static_cast<unsigned>(runs),
                        BlockGrid({extent.x, extent.y, runs * ballot.frames}, side, side)};
    if (tiling.shared_bytes() > static_cast<Index>(device.properties().sharedMemPerBlockOptin))
      continue;
    if (tiling.nodes() > tiling.places() * ballot.mean_cone) break;
    return tiling;
  }
  return std::nullopt;
}

bool run_in_tiles(Device& device, const Ballot& ballot, void (*kernel)(Ballot, Tiling)) {
  std::optional<Tiling> tiling = plan_tiles(device, ballot);
  if (!tiling) return false;
  const Buffer cones =
      device.memory().allocate(ballot.directions * (ballot.mean_cone / 4 + 3) * sizeof(uint4));
  device.launch(list_cones_kernel, ballot.directions, 2 * warp_size, 0, ballot, *tiling,
                kernel == cast_kernel, as<unsigned>(cones));
  tiling->cones = as<uint4>(cones);
  // Always the most, since other threads launch it too.
  GPUIMG_CUDA_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                         device.properties().sharedMemPerBlockOptin));
  device.launch(kernel, tiling->grid.count, threads, tiling->shared_bytes(), ballot, *tiling);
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
