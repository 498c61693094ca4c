#include "cuda/match.cuh"

#include <algorithm>
#include <climits>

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

__device__ Fragment load_fragment(std::span<const Descriptor> rows, Index row) {
  if (row >= std::ssize(rows)) return {};
  const uint4* own =
      reinterpret_cast<const uint4*>(rows.data() + row) + threadIdx.x % lanes_per_row;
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

// Lane 4r + q gives row r of both tiles, and gets a's row r times b's rows 2q and 2q + 1.
__device__ void add_products(int2& sums, unsigned a, unsigned b) {
  asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+r"(sums.x), "+r"(sums.y)
               : "r"(a), "r"(b));
}

__device__ void add_products(int2& sums, uint4 a, uint4 b) {
  add_products(sums, a.x, b.x);
  add_products(sums, a.y, b.y);
  add_products(sums, a.z, b.z);
  add_products(sums, a.w, b.w);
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
      const Fragment fragment = load_fragment(b, first + place);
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

// A block holds its rows of `a` in registers, and passes over one part of `b`.
__global__ void __launch_bounds__(threads)
    search_kernel(std::span<const Descriptor> a, std::span<const Descriptor> b, unsigned parts,
                  Index part_rows, TwoNearest* by_part) {
  __shared__ Chunk chunk;
  const int lane = threadIdx.x % warp_size;
  const Index part = blockIdx.x % parts;
  const Index first_row = Index{blockIdx.x / parts} * block_rows +
                          threadIdx.x / warp_size * tiles_per_warp * tile_rows +
                          lane / lanes_per_row;
  Fragment rows[tiles_per_warp];
  int norms[tiles_per_warp];
  TwoNearest found[tiles_per_warp];
#pragma unroll
  for (int i = 0; i < tiles_per_warp; ++i) {
    rows[i] = load_fragment(a, first_row + i * tile_rows);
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
      for (int i = 0; i < tiles_per_warp; ++i) {
        int2 products{};
        add_products(products, rows[i].low, low);
        add_products(products, rows[i].high, high);
        keys[i].add(base_keys[0], products.x);
        keys[i].add(base_keys[1], products.y);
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
    if (lane % lanes_per_row == 0 && row < std::ssize(a)) {
      by_part[part * std::ssize(a) + row] = nearest;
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

}  // namespace

void CudaMatch::find_two_nearest(std::span<const Descriptor> a, std::span<const Descriptor> b,
                                 TwoNearest* out) {
  if (a.empty()) return;
  // Enough blocks that the multiprocessors end at about the same time.
  const Index wanted_blocks = Index{8} * device_.properties().multiProcessorCount;
  const Index rows = std::ssize(a), row_blocks = ceil_div(rows, block_rows);
  const Index chunks = std::max<Index>(ceil_div(std::ssize(b), chunk_rows), 1);
  const Index part_chunks = ceil_div(chunks, ceil_div(wanted_blocks, row_blocks));
  const Index parts = ceil_div(chunks, part_chunks);
  const Buffer by_part = device_.memory().allocate(parts * rows * Index{sizeof(TwoNearest)});
  device_.launch(search_kernel, row_blocks * parts, threads, 0, a, b, static_cast<unsigned>(parts),
                 part_chunks * chunk_rows, as<TwoNearest>(by_part));
  device_.launch(merge_kernel, ceil_div(rows, threads), threads, 0, as<TwoNearest>(by_part), parts,
                 rows, out);
}

}  // namespace gpuimg::cuda
