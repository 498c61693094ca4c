#include <algorithm>

#include "core/image/view.hpp"
#include "cuda/correlate.cuh"
#include "cuda/edge_index.cuh"
#include "cuda/line_sums.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int column_height = 32;  // Outputs that one thread sums down a column.
constexpr int tile_width = 256;
constexpr int widest_radius = 32;

template <int Radius>
struct Line {
  static constexpr int taps = 2 * Radius + 1;
  float at[taps] = {};

  explicit Line(const std::vector<float>& weights) {
    std::copy(weights.begin(), weights.end(), at);
  }
};

struct Job {
  View<const float> in;
  View<float> out;
  Window window;
  BlockGrid grid;
  bool has_zeros;
};

template <int Radius>
__device__ __forceinline__ float4 four_sums(const Line<Radius>& line, const float* values) {
  float4 sums{};
#pragma unroll
  for (int i = 0; i < line.taps; ++i) {
    const float weight = line.at[i];
    sums = {fmaf(weight, values[i], sums.x), fmaf(weight, values[i + 1], sums.y),
            fmaf(weight, values[i + 2], sums.z), fmaf(weight, values[i + 3], sums.w)};
  }
  return sums;
}

// Filters one column straight from global memory, and hands each result to put(row, value). All
// loads are in flight at once, and a warp's are side by side, so no shared tile is needed. Every
// thread of the block must call it.
template <int Radius, class Put>
__device__ __forceinline__ void filter_column(const Job& job, const Line<Radius>& line, Index x,
                                              Index top, Index z, bool wanted, Put put) {
  constexpr int length = column_height + 2 * Radius;
  __shared__ alignas(16) Index row_offsets[length];
  const View<const float>& in = job.in;
  if (threadIdx.x < length) {
    row_offsets[threadIdx.x] = row_byte_offset(in, top + threadIdx.x, z, job.window.border);
  }
  __syncthreads();
  if (!wanted) return;
  float values[length];
  load_column<length, 1>(in, job.window, {x, top, z}, row_offsets,
                         [&](int i, float value) { values[i] = value; });
  NanWatch watch;
#pragma unroll
  for (int row = 0; row < column_height; row += 4) {
    const float4 sums = four_sums(line, values + row);
    put(row, sums.x);
    put(row + 1, sums.y);
    put(row + 2, sums.z);
    put(row + 3, sums.w);
    watch.see(sums);
  }
  if (!job.has_zeros || !watch.saw_non_finite()) return;
#pragma unroll 1
  for (int row = 0; row < column_height; ++row) {
    put(row, sum_without_zeros(line.at, line.taps, [&](int i) {
          return extended_at(in, job.window, x, top + row + i, z);
        }));
  }
}

template <int Radius>
__global__ void __launch_bounds__(tile_width, Radius <= 12 ? 3 : 2)
    columns_kernel(const __grid_constant__ Job job, const __grid_constant__ Line<Radius> line) {
  const Offset block = job.grid.block();
  const Index x = block.x * tile_width + threadIdx.x, y = block.y * column_height;
  const int rows = static_cast<int>(min(Index{column_height}, job.out.extent.y - y));
  float* out = job.out.row(y, block.z) + x;
  filter_column(job, line, x, job.window.origin.y + y, block.z, x < job.out.extent.x,
                [&](int row, float sum) {
                  if (row < rows) out[row * job.out.pitch] = sum;
                });
}

template <int Radius>
constexpr int plane_threads = tile_width + round_up(2 * Radius, 32);

// Down the columns into shared memory, then along its rows.
template <int Radius>
__global__ void __launch_bounds__(plane_threads<Radius>, Radius <= 8 ? 3 : 2)
    plane_kernel(const __grid_constant__ Job job, const __grid_constant__ Line<Radius> along_x,
                 const __grid_constant__ Line<Radius> along_y) {
  // Wide kernels take eight outputs a thread, or shared memory could not feed them. Neighbouring
  // groups of four lanes then take two rows, which this pitch puts on different banks.
  constexpr int outputs = Radius <= 8 ? 4 : 8;
  constexpr int pitch = round_up(tile_width + 2 * Radius, 8) + 4;
  __shared__ alignas(16) float tile[column_height][pitch];

  const Offset block = job.grid.block();
  const Offset& origin = job.window.origin;
  const Index left = block.x * tile_width, top = block.y * column_height;
  const int width = static_cast<int>(min(Index{tile_width}, job.out.extent.x - left));
  const int height = static_cast<int>(min(Index{column_height}, job.out.extent.y - top));
  filter_column(job, along_y, origin.x + left + threadIdx.x, origin.y + top, origin.z + block.z,
                threadIdx.x < round_up(width, outputs) + 2 * Radius,
                [&](int row, float sum) { tile[row][threadIdx.x] = sum; });
  __syncthreads();

  float* const corner = job.out.row(top, block.z) + left;
  constexpr int across = tile_width / outputs;
  for (int item = threadIdx.x; item < across * column_height; item += plane_threads<Radius>) {
    const int row = outputs == 4 ? item / across : item / (2 * across) * 2 + item / 4 % 2;
    const int x = outputs * (outputs == 4 ? item % across : item % (2 * across) / 8 * 4 + item % 4);
    if (row >= height || x >= width) continue;
    alignas(16) float values[round_up(outputs + 2 * Radius, 4)];
#pragma unroll
    for (int i = 0; i < sizeof values / sizeof(float4); ++i) {
      reinterpret_cast<float4*>(values)[i] = reinterpret_cast<const float4*>(&tile[row][x])[i];
    }
    float* const out = corner + row * job.out.pitch + x;
    NanWatch watch;
#pragma unroll
    for (int first = 0; first < outputs; first += 4) {
      const float4 sums = four_sums(along_x, values + first);
      if (x + first < width) *reinterpret_cast<float4*>(out + first) = sums;
      watch.see(sums);
    }
    if (!job.has_zeros || !watch.saw_non_finite()) continue;
#pragma unroll 1
    for (int j = 0; j < min(outputs, width - x); ++j) {
      out[j] =
          sum_without_zeros(along_x.at, along_x.taps, [&](int i) { return tile[row][x + j + i]; });
    }
  }
}

// Calls visit with the smallest compiled radius that holds `taps`, as a constant.
template <class Visit>
decltype(auto) with_radius(Index taps, Visit visit) {
  if (taps <= 3) return visit(std::integral_constant<int, 1>{});
  if (taps <= 5) return visit(std::integral_constant<int, 2>{});
  if (taps <= 9) return visit(std::integral_constant<int, 4>{});
  if (taps <= 13) return visit(std::integral_constant<int, 6>{});
  if (taps <= 17) return visit(std::integral_constant<int, 8>{});
  if (taps <= 21) return visit(std::integral_constant<int, 10>{});
  if (taps <= 25) return visit(std::integral_constant<int, 12>{});
  if (taps <= 33) return visit(std::integral_constant<int, 16>{});
  if (taps <= 49) return visit(std::integral_constant<int, 24>{});
  return visit(std::integral_constant<int, widest_radius>{});
}

constexpr bool is_compiled(Index taps) { return taps <= 2 * widest_radius + 1; }

// z first, since that drops a block's halo planes. Then y and x, together where they are short.
class Separable final : public Correlator {
 public:
  Separable(Device& device, const Factors& factors)
      : device_(device), factors_(factors), kernel_(extent_of(factors)) {
    if (!is_compiled(kernel_.z)) long_z_ = make_long_line(device, factors[2], 1);
    if (!is_compiled(std::max(kernel_.x, kernel_.y))) {
      long_y_ = make_long_line(device, factors[1], 1);
      long_x_ = make_long_line(device, factors[0], 0);
    }
  }

  void run(View<const float> in, const Window& window, View<float> out) override {
    run_frames(in, window, out, 1);
  }

  void run_frames(View<const float> in, const Window& window, View<float> out,
                  Index frames) override {
    if (kernel_.z == 1 && frames > 1) return Correlator::run_frames(in, window, out, frames);
    if (kernel_.z == 1) return filter_planes(in, window, out);
    const Volume between = make_volume(device_.memory(), {in.extent.x, in.extent.y, out.extent.z});
    filter_columns(in.planes_as_rows(frames), {{0, window.origin.z, 0}, window.border, window.fill},
                   between.view.planes_as_rows(frames));
    filter_planes(between.view,
                  {{window.origin.x, window.origin.y, 0},
                   window.border,
                   filtered_fill(window.fill, factors_[2])},
                  out);
  }

  Index work_bytes(Extent in, Extent out) const override {
    return (kernel_.z > 1 ? volume_bytes({in.x, in.y, out.z}) : 0) +
           (long_y_ ? volume_bytes({in.x, out.y, out.z}) : 0);
  }

 private:
  void filter_columns(View<const float> in, const Window& window, View<float> out) {
    if (long_z_) return long_z_->run(in, window, out);
    with_radius(kernel_.z, [&]<int Radius>(std::integral_constant<int, Radius>) {
      const Job job{in, out, window, BlockGrid(out.extent, tile_width, column_height),
                    has_zeros(factors_[2], Radius)};
      device_.launch(columns_kernel<Radius>, job.grid.count, tile_width, 0, job,
                     Line<Radius>(factors_[2]));
    });
  }

  void filter_planes(View<const float> in, const Window& window, View<float> out) {
    if (long_y_) {
      const Volume between =
          make_volume(device_.memory(), {in.extent.x, out.extent.y, out.extent.z});
      long_y_->run(in, {{0, window.origin.y, window.origin.z}, window.border, window.fill},
                   between.view);
      long_x_->run(
          between.view,
          {{window.origin.x, 0, 0}, window.border, filtered_fill(window.fill, factors_[1])}, out);
      return;
    }
    with_radius(std::max(kernel_.x, kernel_.y),
                [&]<int Radius>(std::integral_constant<int, Radius>) {
                  const Job job{in, out, window, BlockGrid(out.extent, tile_width, column_height),
                                has_zeros(factors_[0], Radius) || has_zeros(factors_[1], Radius)};
                  device_.launch(plane_kernel<Radius>, job.grid.count, plane_threads<Radius>, 0,
                                 job, Line<Radius>(factors_[0]), Line<Radius>(factors_[1]));
                });
  }

  Device& device_;
  Factors factors_;
  Extent kernel_;
  std::unique_ptr<Correlator> long_x_, long_y_, long_z_;
};

double pass_ms(Index taps, Extent out, double picoseconds_per_tap) {
  const int padded = with_radius(taps, [](auto radius) { return 2 * radius + 1; });
  const Index blocks = std::max<Index>(BlockGrid(out, tile_width, column_height).count, 160);
  return launch_ms + milliseconds(static_cast<double>(blocks * tile_width * column_height),
                                  std::max(2.95, 1.2 + picoseconds_per_tap * padded));
}

}  // namespace

std::unique_ptr<Correlator> make_separable(Device& device, const Factors& factors) {
  return std::make_unique<Separable>(device, factors);
}

double separable_ms(Extent kernel, Extent out) {
  const Index across = std::max(kernel.x, kernel.y);
  const double planes = is_compiled(across)
                            ? pass_ms(across, out, 0.105)
                            : long_line_ms(kernel.y, out) + long_line_ms(kernel.x, out);
  if (kernel.z == 1) return planes;
  const Extent swapped{out.x * out.y, out.z};
  return planes +
         (is_compiled(kernel.z) ? pass_ms(kernel.z, swapped, 0.045) : long_line_ms(kernel.z, out));
}

}  // namespace gpuimg::cuda
