#include <cuda_pipeline.h>

#include <algorithm>

#include "cuda/correlate.cuh"
#include "cuda/edge_index.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int threads = 256;
constexpr int tile_width = 128;  // A warp, with four outputs in each thread.
constexpr int warps = threads / 32;

// A block applies one chunk of KX × KY taps at a time, to a tile in shared memory. Each thread
// keeps Rows × 4 sums in registers, so that one loaded value serves many of them.
template <int KX, int KY, int Rows>
struct Chunk {
  static constexpr int x = KX, y = KY, rows = Rows;
  // Unused columns at the left, so that a centred kernel's tile starts on 16 bytes.
  static constexpr int lead = KX % 2 == 1 ? round_up(KX / 2, 4) - KX / 2 : 0;
  static constexpr int span = round_up(lead + KX + 3, 4);  // What a thread reads of one row.
  static constexpr int pitch = tile_width - 4 + span;
  static constexpr int tile_height = warps * Rows;
  static constexpr int input_rows = tile_height + KY - 1;
  static constexpr int stored_taps = round_up(KX * KY, 4);

  struct alignas(16) Weights {
    float at[stored_taps];
  };
};

struct Job {
  View<const float> in;
  View<float> out;
  Window window;  // Of the padded kernel.
  BlockGrid grid;
  int chunks_x, chunks_y, chunks_z;
  bool has_zeros;
};

template <class C>
__device__ __forceinline__ void load_tile(const Job& job, Offset first, float* tile) {
  constexpr int vectors = C::pitch / 4;
  const View<const float>& in = job.in;
  const bool aligned = first.x % 4 == 0;
  const bool interior = first.x >= 0 && first.x + C::pitch <= in.extent.x && first.y >= 0 &&
                        first.y + C::input_rows <= in.extent.y && first.z >= 0 &&
                        first.z < in.extent.z;
  if (interior && aligned) {
    const float* corner = in.row(first.y, first.z) + first.x;
#pragma unroll
    for (int i = threadIdx.x; i < C::input_rows * vectors; i += threads) {
      __pipeline_memcpy_async(tile + 4 * i, corner + i / vectors * in.pitch + i % vectors * 4, 16);
    }
  } else if (interior) {
    const float* corner = in.row(first.y, first.z) + first.x;
    for (int i = threadIdx.x; i < C::input_rows * C::pitch; i += threads) {
      __pipeline_memcpy_async(tile + i, corner + i / C::pitch * in.pitch + i % C::pitch, 4);
    }
  } else {
    for (int i = threadIdx.x; i < C::input_rows * vectors; i += threads) {
      const Index row = row_offset(in, first.y + i / vectors, first.z, job.window.border);
      const Index x = first.x + i % vectors * 4;
      if (aligned && row != outside && x >= 0 && x + 4 <= in.extent.x) {
        __pipeline_memcpy_async(tile + 4 * i, in.data + row + x, 16);
        continue;
      }
      for (int j = 0; j < 4; ++j) {
        const Index column = edge_index(x + j, in.extent.x, job.window.border);
        if (row == outside || column == outside) {
          tile[4 * i + j] = job.window.fill;
        } else {
          __pipeline_memcpy_async(tile + 4 * i + j, in.data + row + column, 4);
        }
      }
    }
  }
  __pipeline_commit();
}

template <class C>
__device__ __forceinline__ void accumulate(const float* tile, const typename C::Weights& weights,
                                           float (&sums)[C::rows][4]) {
  const float* mine = tile + threadIdx.x / 32 * C::rows * C::pitch + threadIdx.x % 32 * 4;
#pragma unroll
  for (int row = 0; row < C::rows + C::y - 1; ++row) {
    alignas(16) float values[C::span];
#pragma unroll
    for (int i = 0; i < C::span / 4; ++i) {
      reinterpret_cast<float4*>(values)[i] =
          reinterpret_cast<const float4*>(mine + row * C::pitch)[i];
    }
#pragma unroll
    for (int kx = 0; kx < C::x; ++kx) {
#pragma unroll
      for (int r = 0; r < C::rows; ++r) {
        const int ky = row - r;
        if (ky < 0 || ky >= C::y) continue;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          sums[r][i] = fmaf(weights.at[ky * C::x + kx], values[C::lead + kx + i], sums[r][i]);
        }
      }
    }
  }
}

// The slow way: see NanWatch.
__device__ __noinline__ float sum_without_zeros(const Job& job, const float* weights, int width,
                                                int height, int stride, Offset at) {
  const Offset& origin = job.window.origin;
  float total = 0;
  for (int cz = 0; cz < job.chunks_z; ++cz) {
    for (int cy = 0; cy < job.chunks_y; ++cy) {
      for (int cx = 0; cx < job.chunks_x; ++cx, weights += stride) {
        float sum = 0;
        for (int i = 0; i < width * height; ++i) {
          if (weights[i] == 0) continue;
          const float value =
              extended_at(job.in, job.window, origin.x + at.x + cx * width + i % width,
                          origin.y + at.y + cy * height + i / width, origin.z + at.z + cz);
          if (value != value) return value;
          sum = fmaf(weights[i], value, sum);
        }
        total += sum;
      }
    }
  }
  return total;
}

template <class C>
__device__ __forceinline__ void store(const Job& job, Offset corner, const float* weights,
                                      const float (&sums)[C::rows][4]) {
  const Index x = corner.x + threadIdx.x % 32 * 4, y = corner.y + threadIdx.x / 32 * C::rows;
  if (x >= job.out.extent.x) return;
  const int rows = static_cast<int>(min(Index{C::rows}, job.out.extent.y - y));
  float* out = job.out.row(y, corner.z) + x;
  NanWatch watch;
#pragma unroll
  for (int r = 0; r < C::rows; ++r) {
    if (r >= rows) break;
    *reinterpret_cast<float4*>(out + r * job.out.pitch) = {sums[r][0], sums[r][1], sums[r][2],
                                                           sums[r][3]};
    watch.see((sums[r][0] + sums[r][1]) + (sums[r][2] + sums[r][3]));
  }
  if (!job.has_zeros || !watch.saw_non_finite()) return;
#pragma unroll 1
  for (int i = 0; i < rows * 4; ++i) {
    out[i / 4 * job.out.pitch + i % 4] = sum_without_zeros(job, weights, C::x, C::y, C::stored_taps,
                                                           {x + i % 4, y + i / 4, corner.z});
  }
}

template <class C>
__device__ __forceinline__ Offset tile_corner(const Job& job) {
  const Offset block = job.grid.block();
  return {block.x * tile_width, block.y * C::tile_height, block.z};
}

template <class C>
__device__ __forceinline__ Offset first_input(const Job& job, Offset corner, int cx, int cy,
                                              int cz) {
  const Offset& origin = job.window.origin;
  return {origin.x + corner.x + cx * C::x - C::lead, origin.y + corner.y + cy * C::y,
          origin.z + corner.z + cz};
}

// The whole kernel is one chunk. As an argument, its weights take no loads and no registers.
template <class C>
__global__ void __launch_bounds__(threads)
    one_chunk_kernel(const __grid_constant__ Job job,
                     const __grid_constant__ typename C::Weights weights, const float* stored) {
  __shared__ alignas(16) float tile[C::input_rows * C::pitch];
  const Offset corner = tile_corner<C>(job);
  load_tile<C>(job, first_input<C>(job, corner, 0, 0, 0), tile);
  __pipeline_wait_prior(0);
  __syncthreads();
  float sums[C::rows][4] = {};
  accumulate<C>(tile, weights, sums);
  store<C>(job, corner, stored, sums);
}

// Each chunk is summed on its own, which keeps the rounding of long sums within the error bound.
template <class C>
__global__ void __launch_bounds__(threads, 2)
    many_chunks_kernel(const __grid_constant__ Job job, const float* stored) {
  __shared__ alignas(16) float tile[C::input_rows * C::pitch];
  const Offset corner = tile_corner<C>(job);
  const auto* next = reinterpret_cast<const float4*>(stored);
  float totals[C::rows][4] = {};
  for (int cz = 0; cz < job.chunks_z; ++cz) {
    for (int cy = 0; cy < job.chunks_y; ++cy) {
      for (int cx = 0; cx < job.chunks_x; ++cx) {
        load_tile<C>(job, first_input<C>(job, corner, cx, cy, cz), tile);
        typename C::Weights weights;
#pragma unroll
        for (int i = 0; i < C::stored_taps / 4; ++i) {
          reinterpret_cast<float4*>(weights.at)[i] = __ldg(next++);
        }
        __pipeline_wait_prior(0);
        __syncthreads();
        float sums[C::rows][4] = {};
        accumulate<C>(tile, weights, sums);
#pragma unroll
        for (int i = 0; i < C::rows * 4; ++i) totals[i / 4][i % 4] += sums[i / 4][i % 4];
        __syncthreads();
      }
    }
  }
  store<C>(job, corner, stored, totals);
}

template <class C, bool OneChunk>
class Direct final : public Correlator {
 public:
  Direct(Device& device, const Taps& taps)
      : device_(device),
        chunks_{ceil_div(taps.extent.x, C::x), ceil_div(taps.extent.y, C::y), taps.extent.z},
        weights_(chunks_.voxels() * C::stored_taps) {
    // Padding goes where it leaves a centred kernel's tiles on 16 bytes, if there is enough of it.
    const Index spare = chunks_.x * C::x - taps.extent.x;
    left_padding_ = modulo(-(taps.extent.x - 1) / 2 - C::lead, 4);
    if (left_padding_ > spare) left_padding_ = 0;
    Index nonzero = 0;
    for (Index z = 0; z < taps.extent.z; ++z) {
      for (Index y = 0; y < taps.extent.y; ++y) {
        for (Index x = left_padding_; x < left_padding_ + taps.extent.x; ++x) {
          const Index chunk = (z * chunks_.y + y / C::y) * chunks_.x + x / C::x;
          const float weight = taps.at(x - left_padding_, y, z);
          weights_[chunk * C::stored_taps + y % C::y * C::x + x % C::x] = weight;
          nonzero += weight != 0 ? 1 : 0;
        }
      }
    }
    has_zeros_ = nonzero < chunks_.voxels() * C::x * C::y;
    stored_ = device.upload(weights_);
  }

  void run(View<const float> in, const Window& window, View<float> out) override {
    Job job{in,
            out,
            window,
            BlockGrid(out.extent, tile_width, C::tile_height),
            static_cast<int>(chunks_.x),
            static_cast<int>(chunks_.y),
            static_cast<int>(chunks_.z),
            has_zeros_};
    job.window.origin.x -= left_padding_;
    if constexpr (OneChunk) {
      typename C::Weights weights;
      std::copy(weights_.begin(), weights_.end(), weights.at);
      device_.launch(one_chunk_kernel<C>, job.grid.count, threads, 0, job, weights,
                     as<const float>(stored_));
    } else {
      device_.launch(many_chunks_kernel<C>, job.grid.count, threads, 0, job,
                     as<const float>(stored_));
    }
  }

  Index work_bytes(Extent /*in*/, Extent /*out*/) const override { return 0; }

 private:
  Device& device_;
  Extent chunks_;
  Index left_padding_ = 0;
  bool has_zeros_ = false;
  std::vector<float> weights_;  // Chunk after chunk.
  Buffer stored_;
};

struct Variant {
  int x, y, tile_height;
  bool one_chunk;
  std::unique_ptr<Correlator> (*make)(Device&, const Taps&);

  double cost_ms(Extent kernel, Extent out) const {
    const auto chunks =
        static_cast<double>(ceil_div(kernel.x, x) * ceil_div(kernel.y, y) * kernel.z);
    if (one_chunk && chunks > 1) return std::numeric_limits<double>::infinity();
    const double per_chunk =
        one_chunk ? 0.5 + 0.0395 * x * y : 0.9 + 0.042 * x * y + 0.02 * (x + y);
    // A small image cannot fill the chip, and then one block's time is what counts.
    const Index blocks = std::max<Index>(BlockGrid(out, tile_width, tile_height).count, 160);
    return launch_ms + milliseconds(static_cast<double>(blocks * tile_width * tile_height),
                                    std::max(2.8 + 0.002 * x * y, chunks * per_chunk));
  }
};

template <int KX, int KY, bool OneChunk, int Rows = 4>
constexpr Variant variant() {
  using C = Chunk<KX, KY, Rows>;
  return {KX, KY, C::tile_height, OneChunk,
          [](Device& device, const Taps& taps) -> std::unique_ptr<Correlator> {
            return std::make_unique<Direct<C, OneChunk>>(device, taps);
          }};
}

// From 13 × 13 on the fused FFT is faster, so larger kernels are built from chunks.
const Variant& best_variant(Extent kernel) {
  static const std::array variants{
      variant<3, 3, true>(),   variant<5, 5, true>(),   variant<7, 7, true>(),
      variant<9, 9, true>(),   variant<11, 11, true>(), variant<3, 3, false>(),
      variant<5, 5, false>(),  variant<7, 7, false>(),  variant<8, 8, false>(),
      variant<32, 1, false>(), variant<1, 32, false>()};
  // The order of a sum hangs on the variant, so the choice must not hang on the slab.
  constexpr Extent typical{4096, 4096, 1};
  return *std::min_element(variants.begin(), variants.end(), [&](const auto& a, const auto& b) {
    return a.cost_ms(kernel, typical) < b.cost_ms(kernel, typical);
  });
}

}  // namespace

std::unique_ptr<Correlator> make_direct(Device& device, const Taps& taps) {
  return best_variant(taps.extent).make(device, taps);
}

double direct_ms(Extent kernel, Extent out) { return best_variant(kernel).cost_ms(kernel, out); }

}  // namespace gpuimg::cuda
