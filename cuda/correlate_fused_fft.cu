// A block filters two 128 × 128 tiles, as the real and imaginary parts of one complex tile: the
// kernel is real, so they do not mix. 512 threads hold 32 values each, and the transform's 14 bits
// are done 5, 5 and 4 at a time in registers, with an exchange through shared memory in between:
//
//   layout     thread                      its 32 values
//   columns    x, and y mod 4              y / 4
//   groups     y frequency mod 32, x mod 16    y mod 4, and x / 16
//   spectrum   the same 16 threads         two of their 32 values each, for every x mod 16
//
// Global memory sees each input once and each output once.

#include <cmath>
#include <numbers>

#include "core/ops/convolve/fft_tiles.hpp"
#include "cuda/correlate.cuh"
#include "cuda/edge_index.cuh"
#include "cuda/register_fft.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int side = 128;
constexpr int threads = 512;
constexpr int held = side * side / threads;
// Real and imaginary parts take turns, so that every supported chip has enough shared memory.
constexpr std::size_t shared_bytes = side * side * sizeof(float);

using Values = float2[held];

struct Twiddles {
  float2 at[side];  // exp(−2πi k / 128).
};

struct Job {
  View<const float> in;
  View<float> out;
  Window window;
  int step_x, step_y;
  unsigned across, down, tiles;
  int* met_non_finite;
};

template <int Part>
__device__ __forceinline__ float& part(float2& value) {
  return Part == 0 ? value.x : value.y;
}

template <bool Store>
__device__ __forceinline__ void move(float& value, float& slot) {
  if constexpr (Store) {
    slot = value;
  } else {
    value = slot;
  }
}

// Each of these moves one part of the values between a layout and shared memory. The exclusive ors
// spread a warp's accesses over all banks.

template <bool Store, int Part>
__device__ __forceinline__ void move_columns(Values& values, float* shared) {
#pragma unroll
  for (int i = 0; i < held; ++i) {
    move<Store>(part<Part>(values[i]), (shared + (threadIdx.x ^ (i % 2 * 16)))[i * threads]);
  }
}

__device__ __forceinline__ unsigned place_in_group() {
  return threadIdx.x / 16 * threads + threadIdx.x % 32;
}

template <bool Store, int Part>
__device__ __forceinline__ void move_groups_to_columns(Values& values, float* shared) {
#pragma unroll
  for (int i = 0; i < held; ++i) {
    move<Store>(part<Part>(values[i]), (shared + (place_in_group() ^ (i % 2 * 16)))[i / 2 * 32]);
  }
}

template <bool Store, int Part>
__device__ __forceinline__ void move_groups_to_spectrum(Values& values, float* shared) {
#pragma unroll
  for (int i = 0; i < held; ++i) {
    const unsigned place = place_in_group() ^ (i % 2 * 16 + i / 2 % 4 * 4);
    move<Store>(part<Part>(values[i]), (shared + place)[i / 2 * 32]);
  }
}

template <bool Store, int Part>
__device__ __forceinline__ void move_spectrum(Values& values, float* shared) {
  const unsigned group = threadIdx.x / 16, member = threadIdx.x % 16;
  const unsigned first = group * threads + (member ^ (group % 2)) * 16 + member / 2 % 4 * 4;
#pragma unroll
  for (int i = 0; i < held; i += 4) {
    auto& slot = *reinterpret_cast<float4*>(shared + (first ^ (i % 16)) + i / 16 * 256);
    float4 four = Store ? float4{} : slot;
    move<Store>(part<Part>(values[i]), four.x);
    move<Store>(part<Part>(values[i + 1]), four.y);
    move<Store>(part<Part>(values[i + 2]), four.z);
    move<Store>(part<Part>(values[i + 3]), four.w);
    if constexpr (Store) slot = four;
  }
}

template <bool Inverse>
__device__ __forceinline__ void twiddle_columns(Values& values, const Twiddles& twiddles) {
  const int low_y = __shfl_sync(~0U, threadIdx.x / side, 0);  // Tells nvcc that it is uniform.
  if (low_y == 0) return;
#pragma unroll
  for (int k = 1; k < held; ++k) {
    const float2 twiddle = twiddles.at[low_y * k];
    values[k] = Inverse ? times_conjugate(values[k], twiddle) : times(values[k], twiddle);
  }
}

template <bool Inverse>
__device__ __forceinline__ void twiddle_groups(Values& values, const float2* twiddles) {
#pragma unroll
  for (int k = 1; k < 8; ++k) {
    const float2 twiddle = __ldg(twiddles + k * 16 + threadIdx.x % 16);
#pragma unroll
    for (int i = k; i < held; i += 8) {
      values[i] = Inverse ? times_conjugate(values[i], twiddle) : times(values[i], twiddle);
    }
  }
}

template <bool Inverse>
__device__ __forceinline__ void transform_groups(Values& values) {
  unrolled<8>([&](auto i) { register_fft<4, Inverse, 8>(values + i); });
  unrolled<4>([&](auto i) { register_fft<8, Inverse>(values + 8 * i); });
}

__device__ __forceinline__ void forward(Values& values, float* shared, const Twiddles& columns,
                                        const float2* groups) {
  register_fft<32, false>(values);
  twiddle_columns<false>(values, columns);
  unrolled<2>([&](auto part) {
    __syncthreads();
    move_columns<true, part>(values, shared);
    __syncthreads();
    move_groups_to_columns<false, part>(values, shared);
  });
  transform_groups<false>(values);
  twiddle_groups<false>(values, groups);
  // A group works in the stretch of shared memory that it has just read, so its warp is on its own.
  unrolled<2>([&](auto part) {
    __syncwarp();
    move_groups_to_spectrum<true, part>(values, shared);
    __syncwarp();
    move_spectrum<false, part>(values, shared);
  });
  unrolled<2>([&](auto i) { register_fft<16, false>(values + 16 * i); });
}

__device__ __forceinline__ void inverse(Values& values, float* shared, const Twiddles& columns,
                                        const float2* groups) {
  unrolled<2>([&](auto i) { register_fft<16, true>(values + 16 * i); });
  unrolled<2>([&](auto part) {
    __syncwarp();
    move_spectrum<true, part>(values, shared);
    __syncwarp();
    move_groups_to_spectrum<false, part>(values, shared);
  });
  twiddle_groups<true>(values, groups);
  transform_groups<true>(values);
  unrolled<2>([&](auto part) {
    part == 0 ? __syncwarp() : __syncthreads();
    move_groups_to_columns<true, part>(values, shared);
    __syncthreads();
    move_columns<false, part>(values, shared);
  });
  twiddle_columns<true>(values, columns);
  register_fft<32, true>(values);
}

// An odd count's last block does its tile twice.
__device__ __forceinline__ Offset tile_corner(const Job& job, int part) {
  const unsigned tile = min(2 * blockIdx.x + part, job.tiles - 1), row = tile / job.across;
  return {Index{tile % job.across} * job.step_x, Index{row % job.down} * job.step_y,
          row / job.down};
}

// Scales before the transform, which keeps its sums within float32.
__device__ __forceinline__ void load(const Job& job, Values& values, float* shared) {
  auto* const row_offsets = reinterpret_cast<Index*>(shared);
  const Offset& origin = job.window.origin;
  const unsigned x = threadIdx.x % side, y = threadIdx.x / side;
  if (y < 2) {
    const Offset corner = tile_corner(job, y);
    row_offsets[threadIdx.x] =
        row_byte_offset(job.in, origin.y + corner.y + x, origin.z + corner.z, job.window.border);
  }
  __syncthreads();
  unrolled<2>([&](auto tile) {
    const Offset corner = tile_corner(job, tile);
    load_column<held, 4>(
        job.in, job.window, {origin.x + corner.x + x, origin.y + corner.y + y, origin.z + corner.z},
        row_offsets + tile * side + y,
        [&](int i, float value) { part<decltype(tile)::value>(values[i]) = value; });
  });
  constexpr float scale = 1.0F / (side * side);
  float sum = 0;
#pragma unroll
  for (int i = 0; i < held; ++i) {
    float2& value = values[i];
    value = {value.x * scale, value.y * scale};
    sum += value.x + value.y;
  }
  if (isfinite(sum)) return;
  *job.met_non_finite = 1;
#pragma unroll
  for (int i = 0; i < held; ++i) {
    float2& value = values[i];
    value = {isfinite(value.x) ? value.x : 0, isfinite(value.y) ? value.y : 0};
  }
}

template <int Part>
__device__ __forceinline__ void store_tile(const Job& job, Values& values) {
  const Offset corner = tile_corner(job, Part);
  const int x = threadIdx.x % side, y = threadIdx.x / side;
  if (2 * blockIdx.x + Part >= job.tiles || x >= job.step_x || corner.x + x >= job.out.extent.x) {
    return;
  }
  const int rows = static_cast<int>(min(Index{job.step_y}, job.out.extent.y - corner.y)) - y;
  float* next = job.out.row(corner.y + y, corner.z) + corner.x + x;
#pragma unroll
  for (int i = 0; i < held; ++i, next += 4 * job.out.pitch) {
    if (4 * i < rows) *next = part<Part>(values[i]);
  }
}

// Leaves the kernel's spectrum in the order in which filter_kernel's threads want it.
__global__ void __launch_bounds__(threads, 1)
    spectrum_kernel(const float* padded, const __grid_constant__ Twiddles columns,
                    const float2* groups, float4* spectrum) {
  extern __shared__ float4 shared[];
  Values values;
#pragma unroll
  for (int i = 0; i < held; ++i) values[i] = {padded[i * threads + threadIdx.x], 0};
  forward(values, &shared->x, columns, groups);
#pragma unroll
  for (int i = 0; i < held; i += 2) {
    spectrum[i / 2 * threads + threadIdx.x] = {values[i].x, values[i].y, values[i + 1].x,
                                               values[i + 1].y};
  }
}

__global__ void __launch_bounds__(threads, 1)
    filter_kernel(const __grid_constant__ Job job, const __grid_constant__ Twiddles columns,
                  const float2* groups, const float4* spectrum) {
  extern __shared__ float4 shared[];
  Values values;
  load(job, values, &shared->x);
  forward(values, &shared->x, columns, groups);
#pragma unroll
  for (int i = 0; i < held; i += 2) {
    const float4 gains = __ldg(spectrum + i / 2 * threads + threadIdx.x);
    values[i] = times_conjugate(values[i], {gains.x, gains.y});
    values[i + 1] = times_conjugate(values[i + 1], {gains.z, gains.w});
  }
  inverse(values, &shared->x, columns, groups);
  store_tile<0>(job, values);
  store_tile<1>(job, values);
}

FftTiles tiles_for(Extent kernel, Extent out) { return FftTiles::of({side, side, 1}, kernel, out); }

class FusedFft final : public FftCorrelator {
 public:
  FusedFft(Device& device, const Taps& taps)
      : device_(device),
        kernel_(taps.extent),
        spectrum_(device.memory().allocate(side * side * sizeof(float2))) {
    for (int k = 0; k < side; ++k) {
      const double angle = -2 * std::numbers::pi * k / side;
      columns_.at[k] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
    }
    std::vector<float2> groups(side);
    for (int i = 0; i < side; ++i) groups[i] = columns_.at[i / 16 * (i % 16)];
    groups_ = device.upload(groups);

    const std::vector<float> padded = taps.padded_to({side, side, 1});
    constexpr auto limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
    GPUIMG_CUDA_CHECK(cudaFuncSetAttribute(spectrum_kernel, limit, shared_bytes));
    GPUIMG_CUDA_CHECK(cudaFuncSetAttribute(filter_kernel, limit, shared_bytes));
    device.launch(spectrum_kernel, 1, threads, shared_bytes, as<float>(device.upload(padded)),
                  columns_, as<float2>(groups_), as<float4>(spectrum_));
  }

  bool run(View<const float> in, const Window& window, View<float> out) override {
    const FftTiles tiles = tiles_for(kernel_, out.extent);
    const Job job{in,
                  out,
                  window,
                  static_cast<int>(tiles.step.x),
                  static_cast<int>(tiles.step.y),
                  static_cast<unsigned>(tiles.counts.x),
                  static_cast<unsigned>(tiles.counts.y),
                  static_cast<unsigned>(tiles.count()),
                  device_.lower_flag()};
    device_.launch(filter_kernel, ceil_div(tiles.count(), 2), threads, shared_bytes, job, columns_,
                   as<float2>(groups_), as<float4>(spectrum_));
    return device_.wait_for_flag();
  }

  Index work_bytes(Extent /*out*/) const override { return 3 * shared_bytes; }

 private:
  Device& device_;
  Extent kernel_;
  Twiddles columns_{};
  Buffer groups_, spectrum_;
};

}  // namespace

std::unique_ptr<FftCorrelator> make_fused_fft(Device& device, const Taps& taps) {
  return std::make_unique<FusedFft>(device, taps);
}

double fused_fft_ms(Extent kernel, Extent out) {
  if (kernel.x >= side || kernel.y >= side || kernel.z > 1) return INFINITY;
  constexpr Index tiles_at_once = 2 * 132;
  const Index waves = ceil_div(tiles_for(kernel, out).count(), tiles_at_once);
  return 0.014 + 0.0145 * static_cast<double>(waves);
}

}  // namespace gpuimg::cuda
