#include <cuda_pipeline.h>

#include <algorithm>

#include "cuda/correlate.cuh"
#include "cuda/edge_index.cuh"
#include "cuda/line_sums.cuh"

// A sum of separable 3-D kernels with one read and one write of each voxel. A block marches along z
// with a tile. Each plane is filtered along y and then x in shared memory, and is added to the sums
// of all the output planes that it reaches, which stay in registers.
namespace gpuimg::cuda {
namespace {

constexpr int threads = 256, tile_width = 64, tile_height = 32, outputs = 8;
constexpr int most_terms = 3, widest_radius = 12;

template <int Radius>
struct Layout {
  static constexpr int taps = 2 * Radius + 1;
  static constexpr int columns = tile_width + 2 * Radius, rows = tile_height + 2 * Radius;
  // The input starts on a multiple of four, up to three voxels early. With this pitch, two rows of
  // the filtered tile lie on different banks.
  static constexpr int pitch = round_up(columns, 8) + 4, quads = pitch / 4;
  // So many threads share a column.
  static constexpr int strips = threads / columns, strip_height = ceil_div(tile_height, strips);
  static constexpr int input_values = rows * pitch, filtered_values = tile_height * pitch;

  static constexpr Index shared_bytes(int stages) {
    return sizeof(float) * (stages * input_values + 2 * filtered_values);
  }
};

// Short lines are padded with zeros: along z in front, and else behind.
template <int Radius>
struct Terms {
  float x[most_terms][2 * Radius + 1] = {}, y[most_terms][2 * Radius + 1] = {},
                                   z[most_terms][2 * Radius + 1] = {};
  int count = 0, z_taps = 0;
  bool has_zeros = false;
};

struct Job {
  View<const float> in;  // Of one frame.
  View<float> out;
  Window window;
  BlockGrid grid;
  int depth, layers;  // Output planes of a block, and blocks along z in a frame.
  int stages;         // Input planes in shared memory.
};

extern __shared__ float4 shared_quads[];

// The same place in shared memory, but hidden from the compiler. It would otherwise work the
// address out anew for each plane, from special registers that are slow to read.
template <class T>
__device__ __forceinline__ T* kept_in_register(T* shared) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  return static_cast<T*>(__cvta_shared_to_generic(__shfl_xor_sync(all_lanes, address, 0)));
}

// Copies the tile's planes to shared memory, without waiting for them. With so few warps, each
// instruction here shows in the time, so all addresses within a plane are worked out once.
template <int Radius>
class PlaneLoader {
  using L = Layout<Radius>;
  static constexpr int turns = ceil_div(L::rows * L::quads, threads);
  static constexpr unsigned none = ~0U;

 public:
  // A constant border in x and y is written here, once for all planes.
  __device__ PlaneLoader(const Job& job, const float* frame, Index left, Index top,
                         int used_columns, float* tiles)
      : job_(job),
        frame_(frame),
        own_quad_(kept_in_register(tiles + 4 * threadIdx.x)),
        own_row_(kept_in_register(tiles + threadIdx.x / 4 * L::pitch)) {
    __shared__ int column_table[L::pitch];
    columns_ = kept_in_register(column_table);
    const Extent extent = job.in.extent;
    if (threadIdx.x < L::pitch)
      columns_[threadIdx.x] = edge_index(left + threadIdx.x, extent.x, job.window.border);
    for (int stage = 0; stage < job.stages; ++stage) fill(stage);
    const int end = min(static_cast<int>(round_up(used_columns, 4)), L::pitch);
    inside_begin_ = static_cast<int>(min(max(-left, Index{0}), Index{end}));
    inside_size_ = static_cast<int>(
                       min(max((extent.x - left) & ~Index{3}, Index{inside_begin_}), Index{end})) -
                   inside_begin_;
    const auto quad_at = [&](int y, Index x) {
      const Index row = y < L::rows ? edge_index(top + y, extent.y, job.window.border) : outside;
      return row == outside ? none : static_cast<unsigned>((row * job.in.pitch + x) / 4);
    };
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const int item = turn * threads + threadIdx.x, x = item % L::quads * 4;
      const bool is_inside = x >= inside_begin_ && x < inside_begin_ + inside_size_;
      quads_[turn] = is_inside ? quad_at(item / L::quads, left + x) : none;
    }
    row_ = quad_at(threadIdx.x / 4, 0);
    others_ = row_ == none ? 0 : end - inside_size_;
    __syncthreads();
  }

  __device__ void start(Index z, int stage) const {
    z = edge_index(z, job_.in.extent.z, job_.window.border);
    if (z == outside) return fill(stage);
    const auto* const plane = reinterpret_cast<const float4*>(frame_ + z * job_.in.plane);
    float* const own = own_quad_ + stage * L::input_values;
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      if (quads_[turn] != none)
        __pipeline_memcpy_async(own + 4 * turn * threads, plane + quads_[turn], sizeof(float4));
    }
    if (others_ == 0) return;
      // Four lanes share the columns of a row that are not in whole quads of the input.
#pragma unroll 1
    for (int other = first_other_; other < others_; other += 4) {
      const int x = other < inside_begin_ ? other : other + inside_size_, column = columns_[x];
      if (column != outside)
        __pipeline_memcpy_async(own_row_ + stage * L::input_values + x,
                                reinterpret_cast<const float*>(plane + row_) + column,
                                sizeof(float));
    }
  }

 private:
  __device__ void fill(int stage) const {
    float* const own = own_quad_ + stage * L::input_values - 4 * threadIdx.x;
#pragma unroll 1
    for (int i = threadIdx.x; i < L::input_values; i += threads) own[i] = job_.window.fill;
  }

  const Job& job_;
  const float* frame_;
  float *own_quad_, *own_row_;  // In the first stage.
  int* columns_;
  unsigned quads_[turns], row_;  // In quads from the plane's start.
  int inside_begin_, inside_size_, others_, first_other_ = threadIdx.x % 4;
};

// A thread's part of a column of the tile. The last strip overlaps the one before, so that all are
// equally tall.
template <int Radius>
class Strip {
  using L = Layout<Radius>;

 public:
  __device__ Strip(float* tiles, float* filtered) {
    const int strip = threadIdx.x / L::columns,
              top = min(strip * L::strip_height, tile_height - L::strip_height);
    const int start = top * L::pitch + threadIdx.x % L::columns;
    in_ = kept_in_register(tiles + start);
    out_ = kept_in_register(filtered + start);
    overlap_ = strip < L::strips ? strip * L::strip_height - top : -1;
  }

  __device__ __forceinline__ void filter(const float* weights, bool has_zeros, int stage,
                                         unsigned turn) const {
    if (overlap_ < 0) return;
    const float* const in = in_ + stage * L::input_values;
    float* const out = out_ + turn % 2 * L::filtered_values;
    float sums[L::strip_height];
    line_sums<L::taps>(
        weights, has_zeros, [&](int i) { return in[i * L::pitch]; }, sums);
#pragma unroll
    for (int i = 0; i < L::strip_height; ++i) {
      if (i >= L::strips * L::strip_height - tile_height || i >= overlap_)
        out[i * L::pitch] = sums[i];
    }
  }

 private:
  float *in_, *out_;
  int overlap_;  // Below 0 for a thread that has no strip.
};

// Adds a plane to the sums, of which the last is complete after all terms. The first term also
// moves each sum one place on.
template <int Taps, bool IsFirst, bool SkipsZeros>
__device__ __forceinline__ void add_along_z(const float* weights, const float (&plane)[outputs],
                                            float (&sums)[Taps][outputs]) {
#pragma unroll
  for (int tap = Taps - 1; tap >= 0; --tap) {
    const float weight = weights[tap];
#pragma unroll
    for (int i = 0; i < outputs; ++i) {
      const float before = !IsFirst ? sums[tap][i] : tap > 0 ? sums[tap - 1][i] : 0;
      sums[tap][i] = fmaf(weight, SkipsZeros && weight == 0 ? 0 : plane[i], before);
    }
  }
}

template <int Radius>
__global__ void __launch_bounds__(threads, Radius <= 4 ? 2 : 1)
    march_kernel(const __grid_constant__ Job job, const __grid_constant__ Terms<Radius> terms) {
  using L = Layout<Radius>;
  float* const filtered = reinterpret_cast<float*>(shared_quads);
  float* const tiles = filtered + 2 * L::filtered_values;

  const Offset block = job.grid.block(), origin = job.window.origin;
  const Index frame = static_cast<unsigned>(block.z) / job.layers,
              front = static_cast<unsigned>(block.z) % job.layers * Index{job.depth};
  const Index left = block.x * tile_width, top = block.y * tile_height;
  const int width = static_cast<int>(min(Index{tile_width}, job.out.extent.x - left));
  const int planes =
      static_cast<int>(min(Index{job.depth}, job.out.extent.z - front)) + terms.z_taps - 1;
  const int phase = static_cast<int>((origin.x + left) & 3);
  const PlaneLoader<Radius> loader(job, job.in.row(0, frame * job.in.extent.z),
                                   origin.x + left - phase, origin.y + top,
                                   phase + round_up(width, outputs) + 2 * Radius, tiles);
  int loaded = 0;
  const auto load_next = [&](int stage) {
    if (loaded < planes) loader.start(origin.z + front + loaded++, stage);
    __pipeline_commit();
  };
#pragma unroll 1
  for (int stage = 0; stage < job.stages; ++stage) load_next(stage);
  __pipeline_wait_prior(1);
  __syncthreads();

  // Neighbouring groups of four lanes take two rows.
  const int y = threadIdx.x / 16 * 2 + threadIdx.x / 4 % 2,
            x = outputs * (threadIdx.x % 16 / 8 * 4 + threadIdx.x % 4);
  // Two lanes swap a quad before they store, so that each store fills whole sectors.
  const bool is_odd = threadIdx.x % 2 != 0;
  const int stored_x = is_odd ? x - 4 : x,
            stored = top + y < job.out.extent.y ? width - stored_x : 0;
  float* out = job.out.row(top + y, frame * job.out.extent.z + front) + left + stored_x;
  const Strip<Radius> strip(tiles + phase, filtered);
  const float* const own_row = kept_in_register(filtered + y * L::pitch + x);
  float sums[L::taps][outputs] = {};

  // The terms are unrolled, so that each weight lies at a fixed place.
  int stage = 0;
  unsigned turn = 0;
  const auto add_term = [&]<int Term>(std::integral_constant<int, Term>) {
    strip.filter(terms.y[Term], terms.has_zeros, stage, turn);
    const bool is_last = Term + 1 == terms.count;
    if (is_last) job.stages > 2 ? __pipeline_wait_prior(1) : __pipeline_wait_prior(0);
    __syncthreads();
    const float* const row = own_row + turn++ % 2 * L::filtered_values;
    float values[outputs];
    if (!row_sums<L::taps>(terms.x[Term], terms.has_zeros, row, values))
      return add_along_z<L::taps, Term == 0, false>(terms.z[Term], values, sums);
    add_along_z<L::taps, Term == 0, true>(terms.z[Term], values, sums);
  };
#pragma unroll 1
  for (int plane = 0; plane < planes; ++plane) {
    add_term(std::integral_constant<int, 0>{});
    if (terms.count > 1) add_term(std::integral_constant<int, 1>{});
    if (terms.count > 2) add_term(std::integral_constant<int, 2>{});
    load_next(stage);
    stage = stage + 1 == job.stages ? 0 : stage + 1;
    if (plane + 1 < terms.z_taps) continue;
    const float(&done)[outputs] = sums[L::taps - 1];
    std::array<float, 4> first, second;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float theirs = __shfl_xor_sync(all_lanes, is_odd ? done[i] : done[4 + i], 1);
      first[i] = is_odd ? theirs : done[i];
      second[i] = is_odd ? done[4 + i] : theirs;
    }
    if (stored > 0) reinterpret_cast<float4*>(out)[0] = std::bit_cast<float4>(first);
    if (stored > 8) reinterpret_cast<float4*>(out)[2] = std::bit_cast<float4>(second);
    out += job.out.plane;
  }
}

Index longest(Extent kernel) { return std::max({kernel.x, kernel.y, kernel.z}); }
int radius_for(Extent kernel) {
  return longest(kernel) <= 9 ? 4 : longest(kernel) <= 17 ? 8 : widest_radius;
}

// The planes of one block, by the time that all take. Each starts with a halo, and the last wave of
// blocks may leave the chip half idle.
struct March {
  Index depth = 1, planes_in_turn = std::numeric_limits<Index>::max();

  March(Extent kernel, Extent out, Index frames, int processors) {
    const Index tiles = BlockGrid({out.x, out.y, frames}, tile_width, tile_height).count;
    const Index at_once = processors * (radius_for(kernel) <= 4 ? 2 : 1);
    for (Index layers = 1; layers <= std::min(out.z, at_once); ++layers) {
      const Index own = std::min<Index>(ceil_div(out.z, layers), 1 << 20);
      const Index time = ceil_div(tiles * ceil_div(out.z, own), at_once) * (own + kernel.z + 2);
      if (time < planes_in_turn) depth = own, planes_in_turn = time;
    }
  }
};

template <int Radius>
class OnePass final : public Correlator {
 public:
  OnePass(Device& device, const std::vector<Factors>& terms)
      : device_(device), kernel_(extent_of(terms.front())) {
    terms_.z_taps = kernel_.z;
    for (const auto& [x, y, z] : terms) {
      std::ranges::copy(x, terms_.x[terms_.count]);
      std::ranges::copy(y, terms_.y[terms_.count]);
      std::ranges::copy_backward(z, std::end(terms_.z[terms_.count++]));
      terms_.has_zeros |= has_zeros(x, Radius) || has_zeros(y, Radius) || has_zeros(z, Radius);
    }
    constexpr Index tables = 1024;
    stages_ = Layout<Radius>::shared_bytes(3) + tables <=
                      static_cast<Index>(device.properties().sharedMemPerBlockOptin)
                  ? 3
                  : 2;
  }

  void run(View<const float> in, const Window& window, View<float> out) override {
    run_frames(in, window, out, 1);
  }

  void run_frames(View<const float> in, const Window& window, View<float> out,
                  Index frames) override {
    out = out.frame(0, frames);
    const Index depth = March(kernel_, out.extent, frames, device_.properties().multiProcessorCount)
                            .depth,
                layers = ceil_div(out.extent.z, depth);
    const Job job{in.frame(0, frames),
                  out,
                  window,
                  BlockGrid({out.extent.x, out.extent.y, layers * frames}, tile_width, tile_height),
                  static_cast<int>(depth),
                  static_cast<int>(layers),
                  stages_};
    const Index bytes = Layout<Radius>::shared_bytes(stages_);
    GPUIMG_CUDA_CHECK(cudaFuncSetAttribute(march_kernel<Radius>,
                                           cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    device_.launch(march_kernel<Radius>, job.grid.count, threads, bytes, job, terms_);
  }

  Index work_bytes(Extent /*in*/, Extent /*out*/) const override { return 0; }

 private:
  Device& device_;
  Extent kernel_;
  Terms<Radius> terms_;
  int stages_;
};

// The widest tile pays only where it spares the passes of several terms.
bool suits(Extent kernel, Index terms) {
  return kernel.z > 1 && longest(kernel) <= (terms > 1 ? 2 * widest_radius + 1 : 17) &&
         terms <= most_terms;
}

}  // namespace

std::unique_ptr<Correlator> make_one_pass(Device& device, const std::vector<Factors>& terms) {
  const Extent kernel = extent_of(terms.front());
  if (!suits(kernel, std::ssize(terms))) return nullptr;
  if (radius_for(kernel) == 4) return std::make_unique<OnePass<4>>(device, terms);
  if (radius_for(kernel) == 8) return std::make_unique<OnePass<8>>(device, terms);
  return std::make_unique<OnePass<widest_radius>>(device, terms);
}

std::optional<double> one_pass_ms(Extent kernel, Index terms, Extent out) {
  if (!suits(kernel, terms)) return std::nullopt;
  constexpr int processors = 132;
  const double ms_per_plane = radius_for(kernel) <= 4 ? 1.2e-3 : 1.2e-4 * radius_for(kernel);
  return launch_ms + real(March(kernel, out, 1, processors).planes_in_turn * terms) * ms_per_plane;
}

}  // namespace gpuimg::cuda
