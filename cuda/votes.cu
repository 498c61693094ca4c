#include "cuda/votes.cuh"

#include "cuda/for_each_voxel.cuh"
#include "cuda/vote_tiles.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int tile_width = 32, tile_height = 32, threads = 256;
constexpr int team_size = 8;

BlockGrid grid_of(const Ballot& ballot) {
  const Extent extent = ballot.voters.extent;
  return {{extent.x, extent.y, extent.z * ballot.frames}, tile_width, tile_height};
}

__device__ Ballot frame_of_block(const Ballot& ballot, BlockGrid grid) {
  return ballot.frame(static_cast<unsigned>(grid.block().z) /
                      static_cast<unsigned>(ballot.voters.extent.z));
}

// Gathers a tile's voters, and hands each to a team of lanes, which take neighbouring nodes of its
// cone and so share their sectors of memory.
template <class Visit>
__device__ void for_each_voter(const Ballot& ballot, BlockGrid grid, Visit visit) {
  __shared__ std::uint16_t places[tile_width * tile_height];
  __shared__ Voter voters[tile_width * tile_height];
  __shared__ int count;
  Offset block = grid.block();
  block.z = static_cast<unsigned>(block.z) % static_cast<unsigned>(ballot.voters.extent.z);
  const auto node = [&](int place) {
    return Offset{block.x * tile_width + place % tile_width,
                  block.y * tile_height + place / tile_width, block.z};
  };
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  for (int place = threadIdx.x; place < tile_width * tile_height; place += threads) {
    const Offset p = node(place);
    if (p.x >= ballot.voters.extent.x || p.y >= ballot.voters.extent.y) continue;
    if (const Voter voter = ballot.voters.row(p.y, p.z)[p.x]; voter != 0) {
      const int at = atomicAdd(&count, 1);
      places[at] = place;
      voters[at] = voter;
    }
  }
  __syncthreads();
  for (int i = threadIdx.x / team_size; i < count; i += threads / team_size) {
    const std::uint32_t* starts = ballot.starts + direction_of(voters[i]);
    visit(node(places[i]), voters[i], __ldg(starts) + threadIdx.x % team_size, __ldg(starts + 1));
  }
}

__device__ ConeStep step_at(const Ballot& ballot, std::uint32_t member) {
  return std::bit_cast<ConeStep>(
      __ldg(reinterpret_cast<const int4*>(ballot.steps) + __ldg(ballot.members + member)));
}

__global__ void __launch_bounds__(threads)
    cast_kernel(const __grid_constant__ Ballot frames, BlockGrid grid) {
  const Ballot ballot = frame_of_block(frames, grid);
  for_each_voter(ballot, grid, [&](Offset p, Voter voter, std::uint32_t member, std::uint32_t end) {
    const Votes weight = ballot.weight_of(voter);
    for (; member < end; member += team_size) {
      const ConeStep step = step_at(ballot, member);
      if (Votes* votes = ballot.target(p, step)) atomicAdd(votes, weight * step.share);
    }
  });
}

__global__ void __launch_bounds__(threads)
    aim_kernel(const __grid_constant__ Ballot frames, BlockGrid grid) {
  const Ballot ballot = frame_of_block(frames, grid);
  const unsigned team = ((1U << team_size) - 1) << threadIdx.x % warp_size / team_size * team_size;
  for_each_voter(ballot, grid, [&](Offset p, Voter voter, std::uint32_t member, std::uint32_t end) {
    Strongest best;
    for (; member < end; member += team_size) {
      const Votes* node = ballot.target(p, step_at(ballot, member));
      best.offer(node != nullptr ? __ldg(node) : 0, member);
    }
    best.pool(team, team_size);
    if (threadIdx.x % team_size == 0 && best.votes > 0) {
      ballot.voters.row(p.y, p.z)[p.x] = turned(voter, step_at(ballot, best.step).direction);
    }
  });
}

}  // namespace

void CudaVotes::apply(const VoxelStep& step) {
  std::visit([&](const auto& chosen) { for_each_voxel(device_, chosen.extent(), chosen); }, step);
}

void CudaVotes::cast(const Ballot& ballot) {
  GPUIMG_CUDA_CHECK(
      cudaMemsetAsync(ballot.votes.data, 0,
                      ballot.votes.plane * ballot.votes.extent.z * ballot.frames * sizeof(Votes),
                      device_.stream()));
  if (cast_in_tiles(device_, ballot)) return;
  const BlockGrid grid = grid_of(ballot);
  device_.launch(cast_kernel, grid.count, threads, 0, ballot, grid);
}

void CudaVotes::aim(const Ballot& ballot) {
  if (aim_in_tiles(device_, ballot)) return;
  const BlockGrid grid = grid_of(ballot);
  device_.launch(aim_kernel, grid.count, threads, 0, ballot, grid);
}

}  // namespace gpuimg::cuda
