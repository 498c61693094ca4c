// A warp filters a strip of 120 columns on its own, with no shared memory and no barrier. Each lane
// loads four columns of every row, all rows at once, and gets its neighbours' by shuffles. The
// first and last lane only supply their neighbours.

#include <algorithm>

#include "cuda/correlate.cuh"
#include "cuda/edge_index.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int warps = 4;  // One above the other, so that their halo rows meet in the L1 cache.
constexpr int threads = 32 * warps;
constexpr int tile_width = 120;

// KX × KY taps are applied at a time. A thread keeps Rows × 4 sums in registers, so that one loaded
// value serves many of them.
template <int KX, int KY, int Rows>
struct Chunk {
  static constexpr int x = KX, y = KY, rows = Rows;
  // Of the twelve columns that a lane can see, those left of the first tap.
  static constexpr int lead = 4 - KX / 2;
  static constexpr int tile_height = warps * Rows;
  static constexpr int input_rows = Rows + KY - 1;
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

// Four columns of the extended input from `first` on, for each of Count rows.
template <int Count>
__device__ __forceinline__ void load_rows(const Job& job, Offset first, float (&rows)[Count][4]) {
  const View<const float>& in = job.in;
  const Border border = job.window.border;
  const Index my_row = row_byte_offset(in, first.y + threadIdx.x % 32, first.z, border);
  const auto row = [&](const float* column, int i) {
    return reinterpret_cast<const char*>(column) + __shfl_sync(all_lanes, my_row, i);
  };
  const bool inside = first.x % 4 == 0 && first.x >= 0 && first.x + 4 <= in.extent.x;
  if (__all_sync(all_lanes, inside)) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const float4 four = __ldg(reinterpret_cast<const float4*>(row(in.data + first.x, i)));
      rows[i][0] = four.x, rows[i][1] = four.y, rows[i][2] = four.z, rows[i][3] = four.w;
    }
  } else {
    unsigned columns[4];
#pragma unroll
    for (int j = 0; j < 4; ++j)
      columns[j] = max(edge_index(first.x + j, in.extent.x, border), Index{0});
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const auto* values = reinterpret_cast<const float*>(row(in.data, i));
#pragma unroll
      for (int j = 0; j < 4; ++j) rows[i][j] = __ldg(values + columns[j]);
    }
  }
  if (border != Border::constant) return;
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    fill_beyond_edges<Count, 1>(in, job.window, {first.x + j, first.y, first.z},
                                [&](int i, float fill) { rows[i][j] = fill; });
  }
}

template <class C>
__device__ __forceinline__ void accumulate(const float (&rows)[C::input_rows][4],
                                           const typename C::Weights& weights,
                                           float (&sums)[C::rows][4]) {
#pragma unroll
  for (int row = 0; row < C::input_rows; ++row) {
    float values[12];
#pragma unroll
    for (int i = C::lead; i < C::lead + C::x + 3; ++i) {
      const float value = rows[row][i % 4];
      values[i] = i < 4   ? __shfl_up_sync(all_lanes, value, 1)
                  : i < 8 ? value
                          : __shfl_down_sync(all_lanes, value, 1);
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
  const auto [x, y, z] = corner;
  if (threadIdx.x % 32 == 0 || threadIdx.x % 32 == 31 || x >= job.out.extent.x) return;
  const int rows = static_cast<int>(min(Index{C::rows}, job.out.extent.y - y));
  float* out = job.out.row(y, z) + x;
  NanWatch watch;
#pragma unroll
  for (int r = 0; r < C::rows; ++r) {
    if (r >= rows) break;
    const float4 four{sums[r][0], sums[r][1], sums[r][2], sums[r][3]};
    *reinterpret_cast<float4*>(out + r * job.out.pitch) = four;
    watch.see(four);
  }
  if (!job.has_zeros || !watch.saw_non_finite()) return;
#pragma unroll 1
  for (int i = 0; i < rows * 4; ++i) {
    out[i / 4 * job.out.pitch + i % 4] =
        sum_without_zeros(job, weights, C::x, C::y, C::stored_taps, {x + i % 4, y + i / 4, z});
  }
}

// The thread's first output.
template <class C>
__device__ __forceinline__ Offset thread_corner(const Job& job) {
  const Offset block = job.grid.block();
  return {block.x * tile_width + threadIdx.x % 32 * 4 - 4,
          block.y * C::tile_height + threadIdx.x / 32 * C::rows, block.z};
}

template <class C>
__device__ __forceinline__ Offset first_input(const Job& job, Offset corner, Offset chunk) {
  const Offset& origin = job.window.origin;
  return {origin.x + corner.x + chunk.x * C::x + C::x / 2, origin.y + corner.y + chunk.y * C::y,
          origin.z + corner.z + chunk.z};
}

// The whole kernel is one chunk. As an argument, its weights take no loads and no registers.
template <class C>
__global__ void __launch_bounds__(threads, C::x <= 3 ? 6 : 4)
    one_chunk_kernel(const __grid_constant__ Job job,
                     const __grid_constant__ typename C::Weights weights, const float* stored) {
  const Offset corner = thread_corner<C>(job);
  float rows[C::input_rows][4];
  load_rows(job, first_input<C>(job, corner, {}), rows);
  float sums[C::rows][4] = {};
  accumulate<C>(rows, weights, sums);
  store<C>(job, corner, stored, sums);
}

// Each chunk is summed on its own, which keeps the rounding of long sums within the error bound.
template <class C>
__global__ void __launch_bounds__(threads, C::stored_taps <= 28 ? 4 : 3)
    many_chunks_kernel(const __grid_constant__ Job job, const float* stored) {
  const Offset corner = thread_corner<C>(job);
  const auto* next = reinterpret_cast<const float4*>(stored);
  float totals[C::rows][4] = {};
  for (int cz = 0; cz < job.chunks_z; ++cz) {
    for (int cy = 0; cy < job.chunks_y; ++cy) {
      for (int cx = 0; cx < job.chunks_x; ++cx) {
        float rows[C::input_rows][4];
        load_rows(job, first_input<C>(job, corner, {cx, cy, cz}), rows);
        typename C::Weights weights;
#pragma unroll
        for (int i = 0; i < C::stored_taps / 4; ++i) {
          reinterpret_cast<float4*>(weights.at)[i] = __ldg(next++);
        }
        float sums[C::rows][4] = {};
        accumulate<C>(rows, weights, sums);
#pragma unroll
        for (int i = 0; i < C::rows * 4; ++i) totals[i / 4][i % 4] += sums[i / 4][i % 4];
      }
    }
  }
  store<C>(job, corner, stored, totals);
}

// Zeros to put before a kernel's first column, so that a centred one is read 16 bytes at a time.
// They may not cost a kernel that fits one chunk a second one.
constexpr Index left_padding(Index width, Index chunk_width) {
  const Index padding = modulo(chunk_width / 2 - (width - 1) / 2, 4);
  const bool has_room = width > chunk_width ? chunk_width % 4 == 0 : width + padding <= chunk_width;
  return has_room ? padding : 0;
}

constexpr Extent chunks_of(Extent kernel, Index chunk_x, Index chunk_y) {
  return {ceil_div(left_padding(kernel.x, chunk_x) + kernel.x, chunk_x),
          ceil_div(kernel.y, chunk_y), kernel.z};
}

template <class C, bool OneChunk>
class Direct final : public Correlator {
 public:
  Direct(Device& device, const Taps& taps)
      : device_(device),
        chunks_(chunks_of(taps.extent, C::x, C::y)),
        left_padding_(left_padding(taps.extent.x, C::x)),
        weights_(chunks_.voxels() * C::stored_taps) {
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
  Index left_padding_;
  bool has_zeros_ = false;
  std::vector<float> weights_;  // Chunk after chunk.
  Buffer stored_;
};

struct Variant {
  int x, y, tile_height;
  bool one_chunk;
  std::unique_ptr<Correlator> (*make)(Device&, const Taps&);

  double cost_ms(Extent kernel, Extent out) const {
    const auto chunks = static_cast<double>(chunks_of(kernel, x, y).voxels());
    if (one_chunk && chunks > 1) return std::numeric_limits<double>::infinity();
    const double per_chunk =
        one_chunk ? 0.5 + 0.0395 * x * y : 0.9 + 0.042 * x * y + 0.02 * (x + y);
    // A small image cannot fill the chip, and then one block's time is what counts.
    const Index blocks = std::max<Index>(BlockGrid(out, tile_width, tile_height).count, 400);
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

// Beyond 9 × 9 the fused FFT is faster, so larger kernels are built from chunks.
const Variant& best_variant(Extent kernel) {
  static const std::array variants{variant<3, 3, true, 8>(),  variant<5, 5, true, 8>(),
                                   variant<7, 7, true>(),     variant<9, 9, true>(),
                                   variant<3, 3, false, 8>(), variant<5, 5, false>(),
                                   variant<7, 7, false>(),    variant<8, 6, false>(),
                                   variant<8, 1, false, 8>(), variant<1, 8, false, 8>()};
  // The order of a sum hangs on the variant, so the choice must not hang on the block.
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
