#include "cuda/correlate.cuh"
#include "cuda/edge_index.cuh"

// A line of any length, along x or y. A thread keeps the sums of neighbouring outputs, and slides a
// window of inputs past them, a chunk of taps at a time. That is one load for 16 or more products.
namespace gpuimg::cuda {
namespace {

constexpr int chunk = 16, threads = 128;

struct LineJob {
  View<const float> in;
  View<float> out;
  Window window;
  BlockGrid grid;
  const float* weights;  // Padded with zeros to whole chunks.
  int taps;
  bool has_zeros;  // Beside the padding.
};

// `window` holds Count + chunk values, and moves on by a chunk.
template <bool SkipsZeros, int Count>
__device__ __forceinline__ void add_chunk(const float* weights, float (&window)[Count + chunk],
                                          float (&sums)[Count]) {
#pragma unroll
  for (int quad = 0; quad < chunk / 4; ++quad) {
    const auto four =
        std::bit_cast<std::array<float, 4>>(__ldg(reinterpret_cast<const float4*>(weights) + quad));
#pragma unroll
    for (int tap = 4 * quad; tap < 4 * quad + 4; ++tap) {
      if (SkipsZeros && four[tap % 4] == 0) continue;
#pragma unroll
      for (int i = 0; i < Count; ++i) sums[i] = fmaf(four[tap % 4], window[tap + i], sums[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < Count; ++i) window[i] = window[i + chunk];
}

// Adds taps from `begin` up to `end`. load(first, values) gives a chunk of inputs, counted from
// that of the first output under tap `begin`.
template <int Count, class Load>
__device__ __forceinline__ void add_taps(const LineJob& job, int begin, int end, Load load,
                                         float (&sums)[Count]) {
  float window[Count + chunk];
#pragma unroll
  for (int first = 0; first < Count; first += chunk) load(first, window + first);
  int tap = begin;
#pragma unroll(Count / chunk + 1)
  for (const int whole = job.has_zeros ? begin : end / chunk * chunk; tap < whole; tap += chunk) {
    load(tap - begin + Count, window + Count);
    add_chunk<false>(job.weights + tap, window, sums);
  }
#pragma unroll 1
  for (; tap < end; tap += chunk) {
    load(tap - begin + Count, window + Count);
    add_chunk<true>(job.weights + tap, window, sums);
  }
}

// Shared memory serves this many taps at a time.
constexpr int stretch = 256;
constexpr int column_outputs = 32;

__global__ void __launch_bounds__(threads, 4)
    long_columns_kernel(const __grid_constant__ LineJob job) {
  __shared__ alignas(16) Index row_offsets[stretch + column_outputs];
  const Offset block = job.grid.block(), origin = job.window.origin;
  const Index x = block.x * threads + threadIdx.x, top = block.y * column_outputs;
  float sums[column_outputs] = {};
  for (int begin = 0; begin < job.taps; begin += stretch) {
    const Offset first{origin.x + x, origin.y + top + begin, origin.z + block.z};
    __syncthreads();
    for (int i = threadIdx.x; i < stretch + column_outputs; i += threads)
      row_offsets[i] = row_byte_offset(job.in, first.y + i, first.z, job.window.border);
    __syncthreads();
    if (x >= job.out.extent.x) continue;
    add_taps(
        job, begin, min(begin + stretch, job.taps),
        [&](int row, float* values) {
          load_column<chunk, 1>(job.in, job.window, {first.x, first.y + row, first.z},
                                row_offsets + row, [&](int i, float value) { values[i] = value; });
        },
        sums);
  }
  const int rows = x < job.out.extent.x
                       ? static_cast<int>(min(Index{column_outputs}, job.out.extent.y - top))
                       : 0;
  float* const out = job.out.row(top, block.z) + x;
#pragma unroll
  for (int i = 0; i < column_outputs; ++i) {
    if (i < rows) out[i * job.out.pitch] = sums[i];
  }
}

constexpr int row_tile_width = 256, row_tile_height = threads * chunk / row_tile_width;

// Lanes side by side take a row each, which this pitch puts on different banks.
__global__ void __launch_bounds__(threads, 6)
    long_rows_kernel(const __grid_constant__ LineJob job) {
  __shared__ alignas(16) float tile[row_tile_height][row_tile_width + stretch + 4];
  __shared__ Index row_offsets[row_tile_height];
  const Offset block = job.grid.block(), origin = job.window.origin;
  const Index left = block.x * row_tile_width, top = block.y * row_tile_height;
  const int y = threadIdx.x % row_tile_height, x = threadIdx.x / row_tile_height * chunk;
  const int width = static_cast<int>(min(Index{row_tile_width}, job.out.extent.x - left));
  if (threadIdx.x < row_tile_height)
    row_offsets[y] =
        row_byte_offset(job.in, origin.y + top + y, origin.z + block.z, job.window.border);
  float sums[chunk] = {};
  for (int begin = 0; begin < job.taps; begin += stretch) {
    const int end = min(begin + stretch, job.taps);
    __syncthreads();
    for (int column = threadIdx.x; column < round_up(width, chunk) + round_up(end - begin, chunk);
         column += threads) {
      load_column<row_tile_height, 1>(
          job.in, job.window,
          {origin.x + left + begin + column, origin.y + top, origin.z + block.z}, row_offsets,
          [&](int i, float value) { tile[i][column] = value; });
    }
    __syncthreads();
    if (x >= width) continue;
    add_taps(
        job, begin, end,
        [&](int column, float* values) {
#pragma unroll
          for (int i = 0; i < chunk; i += 4) {
            const float4 quad = *reinterpret_cast<const float4*>(&tile[y][x + column + i]);
            values[i] = quad.x, values[i + 1] = quad.y, values[i + 2] = quad.z,
            values[i + 3] = quad.w;
          }
        },
        sums);
  }
  if (top + y >= job.out.extent.y) return;
  auto* const out = reinterpret_cast<float4*>(job.out.row(top + y, block.z) + left + x);
#pragma unroll
  for (int i = 0; i < chunk; i += 4) {
    if (x + i < width) out[i / 4] = {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
  }
}

class LongLine final : public Correlator {
 public:
  LongLine(Device& device, std::vector<float> weights, int axis)
      : device_(device),
        axis_(axis),
        taps_(std::ssize(weights)),
        has_zeros_(std::ranges::count(weights, 0.0F) > 0) {
    weights.resize(round_up(taps_, chunk));
    weights_ = device.upload(weights);
  }

  void run(View<const float> in, const Window& window, View<float> out) override {
    const BlockGrid grid = axis_ == 0 ? BlockGrid(out.extent, row_tile_width, row_tile_height)
                                      : BlockGrid(out.extent, threads, column_outputs);
    device_.launch(axis_ == 0 ? long_rows_kernel : long_columns_kernel, grid.count, threads, 0,
                   LineJob{in, out, window, grid, as<float>(weights_), taps_, has_zeros_});
  }

  Index work_bytes(Extent /*in*/, Extent /*out*/) const override { return 0; }

 private:
  Device& device_;
  int axis_, taps_;
  bool has_zeros_;
  Buffer weights_;
};

}  // namespace

std::unique_ptr<Correlator> make_long_line(Device& device, const std::vector<float>& weights,
                                           int axis) {
  return std::make_unique<LongLine>(device, weights, axis);
}

double long_line_ms(Index taps, Extent out) {
  return launch_ms + milliseconds(real(std::max<Index>(out.voxels(), 1 << 20)),
                                  std::max(2.95, 1 + 0.037 * real(taps)));
}

}  // namespace gpuimg::cuda
