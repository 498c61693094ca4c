#include <cuda_pipeline.h>

#include "cuda/correlate.cuh"
#include "cuda/edge_index.cuh"

// A line of any length, along x or y. A block copies a tile to shared memory, and each thread sums
// neighbouring outputs of one of its lines, a chunk of taps at a time.
namespace gpuimg::cuda {
namespace {

constexpr int threads = 128, outputs = 32, chunk = 16;

// The taps of one launch, for which a tile fits in any GPU's shared memory. As an argument they
// reach the products through uniform registers, and so cannot clash with them on a register bank.
struct Stretch {
  static constexpr int most_taps = 15 * chunk;

  alignas(16) float weights[most_taps] = {};
  int chunks = 0;
  unsigned chunks_with_zeros = 0;  // A bit for each. Padding counts.
};

struct LineJob {
  View<const float> in;
  View<float> out;
  Window window;
  BlockGrid grid;
  bool goes_on;  // `out` holds the sums of the stretches before.
};

template <bool AlongX>
struct Tile {
  static constexpr int lines = AlongX ? 16 : 32, length = threads / lines * outputs;
  static constexpr int width = AlongX ? length : lines, height = AlongX ? lines : length;

  int columns, rows;  // With the halo.
  int pitch;          // Along x, lanes side by side take a row each, on different banks.

  constexpr explicit Tile(int chunks)
      : columns(width + (AlongX ? chunks * chunk : 0)),
        rows(height + (AlongX ? 0 : chunks * chunk)),
        pitch(columns + (AlongX ? 4 : 0)) {}
};

extern __shared__ float4 shared_quads[];

__device__ void load_tile(const LineJob& job, Tile<true> tile, Offset first, float* values) {
  __shared__ alignas(16) Index row_offsets[tile.lines];
  if (threadIdx.x < tile.lines)
    row_offsets[threadIdx.x] =
        row_byte_offset(job.in, first.y + threadIdx.x, first.z, job.window.border);
  __syncthreads();
  for (int x = threadIdx.x; x < tile.columns; x += threads) {
    // A store among the loads would make each wait for the one before.
    float column[tile.lines];
    load_column<Tile<true>::lines, 1>(job.in, job.window, {first.x + x, first.y, first.z},
                                      row_offsets, [&](int y, float value) { column[y] = value; });
#pragma unroll
    for (int y = 0; y < tile.lines; ++y) values[y * tile.pitch + x] = column[y];
  }
}

// A pass along y has no halo in x, so its tile starts on a quad of the input.
__device__ void load_tile(const LineJob& job, Tile<false> tile, Offset first, float* values) {
  constexpr int quads = tile.lines / 4;
  const Index x = first.x + threadIdx.x % quads * 4;
  const float fill = job.window.fill;
  auto* to = reinterpret_cast<float4*>(values) + threadIdx.x;
  for (int y = threadIdx.x / quads; y < tile.rows; y += threads / quads, to += threads) {
    const Index row = row_offset(job.in, first.y + y, first.z, job.window.border);
    if (row == outside || x >= job.in.extent.x)
      *to = {fill, fill, fill, fill};
    else
      __pipeline_memcpy_async(to, job.in.data + row + x, sizeof(float4));
  }
  __pipeline_commit();
  __pipeline_wait_prior(0);
}

template <bool SkipsZeros>
__device__ __forceinline__ void add_chunk(const float* weights,
                                          const float (&window)[outputs + chunk],
                                          float (&sums)[outputs]) {
#pragma unroll
  for (int tap = 0; tap < chunk; ++tap) {
    if (SkipsZeros && weights[tap] == 0) continue;
#pragma unroll
    for (int i = 0; i < outputs; ++i) sums[i] = fmaf(weights[tap], window[tap + i], sums[i]);
  }
}

// The two halves of a warp have runs that follow each other in a row. They swap every other quad,
// so that each store fills whole sectors. `room` is what is left of the row from `out` on.
__device__ __forceinline__ void store_in_pairs(const float (&sums)[outputs], float* out,
                                               Index room) {
  const bool is_second = threadIdx.x % warp_size >= warp_size / 2;
  const int start = is_second ? 4 - outputs : 0,
            end = static_cast<int>(min(room, Index{2 * outputs}));
#pragma unroll
  for (int at = 0; at < outputs; at += 8) {
    std::array<float, 4> first, second;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float theirs =
          __shfl_xor_sync(all_lanes, is_second ? sums[at + i] : sums[at + 4 + i], warp_size / 2);
      first[i] = is_second ? theirs : sums[at + i];
      second[i] = is_second ? sums[at + 4 + i] : theirs;
    }
    float* const to = out + start + at;
    if (start + at < end) *reinterpret_cast<float4*>(to) = std::bit_cast<float4>(first);
    if (start + at + outputs < end)
      *reinterpret_cast<float4*>(to + outputs) = std::bit_cast<float4>(second);
  }
}

template <bool AlongX>
__global__ void __launch_bounds__(threads, 5)
    long_line_kernel(const __grid_constant__ LineJob job, const __grid_constant__ Stretch stretch) {
  const Tile<AlongX> tile(stretch.chunks);
  float* const values = reinterpret_cast<float*>(shared_quads);
  const Offset block = job.grid.block(), origin = job.window.origin;
  const Index left = block.x * tile.width, top = block.y * tile.height;
  load_tile(job, tile, {origin.x + left, origin.y + top, origin.z + block.z}, values);
  __syncthreads();

  const int line = threadIdx.x % tile.lines, along = threadIdx.x / tile.lines * outputs;
  const int x = AlongX ? along : line, y = AlongX ? line : along;
  const Index across = job.out.extent.x - left - x, down = job.out.extent.y - top - y;
  if (across + (AlongX ? x % (2 * outputs) : 0) <= 0 || down <= 0) return;
  const int wanted = static_cast<int>(min(AlongX ? across : down, Index{outputs}));
  float* const out = job.out.row(top + y, block.z) + left + x;
  const Index step = AlongX ? 1 : job.out.pitch;
  float sums[outputs] = {};
  if (job.goes_on) {
#pragma unroll
    for (int i = 0; i < outputs; ++i) sums[i] = i < wanted ? out[i * step] : 0;
  }

  const float* own = values + y * tile.pitch + x;
#pragma unroll 1
  for (int part = 0; part < stretch.chunks; ++part, own += chunk * (AlongX ? 1 : tile.lines)) {
    float window[outputs + chunk];
#pragma unroll
    for (int i = 0; i < outputs + chunk; ++i) {
      window[i] = AlongX ? std::bit_cast<std::array<float, 4>>(
                               reinterpret_cast<const float4*>(own)[i / 4])[i % 4]
                         : own[i * tile.lines];
    }
    const float* const weights = stretch.weights + part * chunk;
    if (stretch.chunks_with_zeros >> part & 1)
      add_chunk<true>(weights, window, sums);
    else
      add_chunk<false>(weights, window, sums);
  }

  if constexpr (AlongX) {
    store_in_pairs(sums, out, across);
  } else {
    float* to = out;
#pragma unroll
    for (int i = 0; i < outputs && i < wanted; ++i, to += step) *to = sums[i];
  }
}

template <bool AlongX>
class LongLine final : public Correlator {
 public:
  LongLine(Device& device, std::vector<float> weights) : device_(device) {
    weights.resize(round_up(std::ssize(weights), chunk));
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const int tap = i % Stretch::most_taps;
      Stretch& stretch = tap == 0 ? stretches_.emplace_back() : stretches_.back();
      stretch.weights[tap] = weights[i];
      stretch.chunks = tap / chunk + 1;
      if (weights[i] == 0) stretch.chunks_with_zeros |= 1U << tap / chunk;
    }
  }

  void run(View<const float> in, const Window& window, View<float> out) override {
    LineJob job{in, out, window, BlockGrid(out.extent, Tile<AlongX>::width, Tile<AlongX>::height),
                false};
    for (const Stretch& stretch : stretches_) {
      const Tile<AlongX> tile(stretch.chunks);
      device_.launch(long_line_kernel<AlongX>, job.grid.count, threads,
                     sizeof(float) * tile.rows * tile.pitch, job, stretch);
      job.window.origin[AlongX ? 0 : 1] += Stretch::most_taps;
      job.goes_on = true;
    }
  }

  Index work_bytes(Extent /*in*/, Extent /*out*/) const override { return 0; }

 private:
  Device& device_;
  std::vector<Stretch> stretches_;
};

}  // namespace

std::unique_ptr<Correlator> make_long_line(Device& device, const std::vector<float>& weights,
                                           int axis) {
  if (axis == 0) return std::make_unique<LongLine<true>>(device, weights);
  return std::make_unique<LongLine<false>>(device, weights);
}

double long_line_ms(Index taps, Extent out) {
  return launch_ms + milliseconds(real(std::max<Index>(out.voxels(), 1 << 20)),
                                  std::max(2.95, 1 + 0.037 * real(taps)));
}

}  // namespace gpuimg::cuda
