#include <algorithm>
#include <climits>

#include "cuda/for_each_voxel.cuh"
#include "cuda/match.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int threads = 256, warps = threads / warp_size;
constexpr int tile_rows = 8, lanes_per_row = warp_size / tile_rows;
constexpr int tiles_per_warp = 4;
constexpr int block_rows = warps * tiles_per_warp * tile_rows;  // Of `a`.

// A key is |b|² − 2 a·b, which needs 24 bits, above b's place in its chunk. So the least key is
// the first of the nearest, and no index has to be carried through the inner loop.
constexpr int place_bits = 8, chunk_rows = 1 << place_bits, chunk_tiles = chunk_rows / tile_rows;
constexpr int no_key = INT_MAX;
static_assert(no_key >> place_bits == TwoNearest::missing);

// A lane's quarter of a row of a tile. A product does not depend on the order of its terms, so
// any quarter will do that is the same for `a` and `b`.
struct Fragment {
  uint4 low{}, high{};
};

__device__ Fragment load_fragment(const Descriptor& row) {
  const uint4* own = reinterpret_cast<const uint4*>(&row) + threadIdx.x % lanes_per_row;
  return {__ldg(own), __ldg(own + lanes_per_row)};
}

__device__ unsigned add_squares(uint4 v, unsigned sum) {
  return __dp4a(v.x, v.x, __dp4a(v.y, v.y, __dp4a(v.z, v.z, __dp4a(v.w, v.w, sum))));
}

__device__ int norm_of_row(const Fragment& fragment) {
  unsigned sum = add_squares(fragment.low, add_squares(fragment.high, 0));
  for (int step = 1; step < lanes_per_row; step *= 2) sum += __shfl_xor_sync(all_lanes, sum, step);
  return static_cast<int>(sum);
}

// For two tiles of `a`. Lane 4r + q gives row r of all tiles, and gets a's rows r times b's rows 2q
// and 2q + 1.
__device__ void add_products(int2& upper_sums, int2& lower_sums, uint2 upper, uint2 lower,
                             uint2 b) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, "
      "%9}, {%0, %1, %2, %3};"
      : "+r"(upper_sums.x), "+r"(upper_sums.y), "+r"(lower_sums.x), "+r"(lower_sums.y)
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(b.x), "r"(b.y));
#else
  const auto add = [](int2& sums, unsigned a, unsigned b) {
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+r"(sums.x), "+r"(sums.y)
                 : "r"(a), "r"(b));
  };
  add(upper_sums, upper.x, b.x);
  add(upper_sums, upper.y, b.y);
  add(lower_sums, lower.x, b.x);
  add(lower_sums, lower.y, b.y);
#endif
}

__device__ void add_products(int2& upper_sums, int2& lower_sums, uint4 upper, uint4 lower,
                             uint4 b) {
  add_products(upper_sums, lower_sums, uint2{upper.x, upper.y}, uint2{lower.x, lower.y},
               uint2{b.x, b.y});
  add_products(upper_sums, lower_sums, uint2{upper.z, upper.w}, uint2{lower.z, lower.w},
               uint2{b.z, b.w});
}

// Rows of `b` in shared memory, in the order in which lanes read them.
struct Chunk {
  uint4 low[chunk_tiles][warp_size], high[chunk_tiles][warp_size];
  alignas(int2) int base_keys[chunk_rows];  // Those of a product of 0.

  __device__ void load(std::span<const Descriptor> b, Index first) {
    const int lane = threadIdx.x % warp_size;
#pragma unroll
    for (int round = 0; round < chunk_tiles / warps; ++round) {
      const int tile = round * warps + threadIdx.x / warp_size;
      const int place = tile * tile_rows + lane / lanes_per_row;
      const Fragment fragment =
          first + place < std::ssize(b) ? load_fragment(b[first + place]) : Fragment{};
      low[tile][lane] = fragment.low;
      high[tile][lane] = fragment.high;
      const int key = norm_of_row(fragment) << place_bits | place;
      if (lane % lanes_per_row == 0)
        base_keys[place] = first + place < std::ssize(b) ? key : no_key;
    }
  }
};

struct LeastKeys {
  int least = no_key, second = no_key;

  __device__ void add(int base_key, int product) {
    // The key fits an int, but the term that is taken away may not.
    const auto key = static_cast<int>(base_key - static_cast<unsigned>(product) * 2 * chunk_rows);
    second = min(second, max(least, key));
    least = min(least, key);
  }

  __device__ TwoNearest decode(Index first, int a_norm) const {
    if (least == no_key) return {};
    return {static_cast<int>(first) + (least & (chunk_rows - 1)), (least >> place_bits) + a_norm,
            min((second >> place_bits) + a_norm, TwoNearest::missing)};
  }
};

__device__ TwoNearest merged(TwoNearest p, TwoNearest q) {
  const bool p_wins = p.distance < q.distance || (p.distance == q.distance && p.index < q.index);
  return {p_wins ? p.index : q.index, min(p.distance, q.distance),
          min(max(p.distance, q.distance), min(p.second_distance, q.second_distance))};
}

__device__ TwoNearest merged_over_row(TwoNearest own) {
  for (int step = 1; step < lanes_per_row; step *= 2) {
    own = merged(own, {__shfl_xor_sync(all_lanes, own.index, step),
                       __shfl_xor_sync(all_lanes, own.distance, step),
                       __shfl_xor_sync(all_lanes, own.second_distance, step)});
  }
  return own;
}

// A block holds its rows of one search's `a` in registers, and passes over one part of `b`. The
// grid has the parts along x, the blocks of rows along y, and the searches along z.
__global__ void __launch_bounds__(threads)
    search_kernel(BlockGrid grid, const NearestSearch* searches, Index part_rows, Index results,
                  TwoNearest* by_part) {
  __shared__ Chunk chunk;
  const Offset block = grid.block();
  const NearestSearch search = searches[block.z];
  if (block.y * block_rows >= search.count) return;
  const std::span<const Descriptor> b = search.b;
  const int lane = threadIdx.x % warp_size;
  const Index part = block.x;
  const Index first_row = block.y * block_rows +
                          threadIdx.x / warp_size * tiles_per_warp * tile_rows +
                          lane / lanes_per_row;
  Fragment rows[tiles_per_warp];
  int norms[tiles_per_warp];
  TwoNearest found[tiles_per_warp];
#pragma unroll
  for (int i = 0; i < tiles_per_warp; ++i) {
    const Index row = first_row + i * tile_rows;
    if (row < search.count) rows[i] = load_fragment(search.row(row));
    norms[i] = norm_of_row(rows[i]);
  }

  const Index end = std::min<Index>((part + 1) * part_rows, std::ssize(b));
  for (Index first = part * part_rows; first < end; first += chunk_rows) {
    chunk.load(b, first);
    __syncthreads();
    LeastKeys keys[tiles_per_warp];
#pragma unroll 2
    for (int tile = 0; tile < chunk_tiles; ++tile) {
      const uint4 low = chunk.low[tile][lane], high = chunk.high[tile][lane];
      const int* base_keys = chunk.base_keys + tile * tile_rows + lane % lanes_per_row * 2;
#pragma unroll
      for (int i = 0; i < tiles_per_warp; i += 2) {
        int2 upper{}, lower{};
        add_products(upper, lower, rows[i].low, rows[i + 1].low, low);
        add_products(upper, lower, rows[i].high, rows[i + 1].high, high);
        keys[i].add(base_keys[0], upper.x);
        keys[i].add(base_keys[1], upper.y);
        keys[i + 1].add(base_keys[0], lower.x);
        keys[i + 1].add(base_keys[1], lower.y);
      }
    }
#pragma unroll
    for (int i = 0; i < tiles_per_warp; ++i) {
      found[i] = merged(found[i], keys[i].decode(first, norms[i]));
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < tiles_per_warp; ++i) {
    const TwoNearest nearest = merged_over_row(found[i]);
    const Index row = first_row + i * tile_rows;
    if (lane % lanes_per_row == 0 && row < search.count) {
      by_part[part * results + search.first_result + row] = nearest;
    }
  }
}

__global__ void merge_kernel(const TwoNearest* __restrict__ by_part, Index parts, Index rows,
                             TwoNearest* out) {
  const Index row = Index{blockIdx.x} * threads + threadIdx.x;
  if (row >= rows) return;
  TwoNearest nearest;
  for (Index part = 0; part < parts; ++part) nearest = merged(nearest, by_part[part * rows + row]);
  out[row] = nearest;
}

constexpr int trial_threads = 128;

template <TwoViewModel Model>
__global__ void __launch_bounds__(trial_threads) trials_kernel(BlockGrid grid, const Trials* all) {
  const Offset block = grid.block();
  const Trials trials = all[block.z];
  const Index number = trials.numbers.begin + block.x * trial_threads + threadIdx.x;
  if (number < trials.numbers.end) trials.run<Model>(static_cast<std::uint32_t>(number));
}

}  // namespace

void CudaMatch::find_two_nearest(const std::vector<NearestSearch>& searches, TwoNearest* out) {
  Index results = 0, row_blocks = 0, most_rows = 0, chunks = 1;
  for (const NearestSearch& search : searches) {
    results += search.count;
    row_blocks += ceil_div(search.count, block_rows);
    most_rows = std::max(most_rows, search.count);
    chunks = std::max(chunks, ceil_div(std::ssize(search.b), chunk_rows));
  }
  if (results == 0) return;
  // Enough blocks that the multiprocessors end at about the same time.
  const Index wanted_blocks = Index{8} * device_.properties().multiProcessorCount;
  const Index part_chunks = ceil_div(chunks, std::max<Index>(wanted_blocks / row_blocks, 1));
  const Index parts = ceil_div(chunks, part_chunks);
  const Buffer stored = device_.upload(searches);
  const Buffer by_part =
      parts > 1 ? device_.memory().allocate(parts * results * Index{sizeof(TwoNearest)}) : Buffer{};
  const BlockGrid grid({parts, most_rows, std::ssize(searches)}, 1, block_rows);
  device_.launch(search_kernel, grid.count, threads, 0, grid, as<NearestSearch>(stored),
                 part_chunks * chunk_rows, results, parts > 1 ? as<TwoNearest>(by_part) : out);
  if (parts == 1) return;
  device_.launch(merge_kernel, ceil_div(results, threads), threads, 0, as<TwoNearest>(by_part),
                 parts, results, out);
}

void CudaMatch::apply(const CountPartners& step) { for_each_voxel(device_, step.extent(), step); }

void CudaMatch::run_trials(TwoViewModel model, const std::vector<Trials>& trials) {
  Index most = 0;
  for (const Trials& own : trials) most = std::max(most, own.numbers.size());
  const Buffer stored = device_.upload(trials);
  const BlockGrid grid({most, 1, std::ssize(trials)}, trial_threads, 1);
  device_.launch(model == TwoViewModel::homography ? trials_kernel<TwoViewModel::homography>
                                                   : trials_kernel<TwoViewModel::fundamental>,
                 grid.count, trial_threads, 0, grid, as<Trials>(stored));
}

}  // namespace gpuimg::cuda
