#include <algorithm>

#include "core/ops/rank/selection.hpp"
#include "cuda/for_each_voxel.cuh"
#include "cuda/ranks.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int median_rows = 4, counted_run = 16;
constexpr int line_threads = 64, batch = warp_size;

__device__ __noinline__ void count_medians_aside(const Medians& job, Index x, Range rows, Index z) {
  count_medians(job, x, rows, z);
}

// A thread's first output, where each has a run of `height` along y.
__device__ Offset first_output(const BlockGrid& grid, int height) {
  const Offset block = grid.block();
  return {block.x * warp_size + threadIdx.x % warp_size,
          (block.y * median_rows + threadIdx.x / warp_size) * height, block.z};
}

template <class Network>
__global__ void __launch_bounds__(warp_size* median_rows)
    network_kernel(const __grid_constant__ Medians job, BlockGrid grid) {
  const auto [x, y, z] = first_output(grid, Medians::tile);
  if (x >= job.out.extent.x || y >= job.out.extent.y) return;
  const float* corner = job.corner(x, y, z);
  float sum = 0;
  const auto medians = Network::run(
      [&](int dx, int dy, int dz) {
        return __ldg(corner + dz * job.in.plane + dy * job.in.pitch + dx);
      },
      sum);
#pragma unroll
  for (int i = 0; i < Medians::tile; ++i) {
    if (y + i < job.out.extent.y) job.out.row(y + i, z)[x] = medians[i];
  }
  if (isnan(sum)) count_medians_aside(job, x, {y, y + Medians::tile}, z);
}

__global__ void __launch_bounds__(warp_size* median_rows)
    counting_kernel(const __grid_constant__ Medians job, BlockGrid grid) {
  const auto [x, y, z] = first_output(grid, counted_run);
  if (x < job.out.extent.x && y < job.out.extent.y) count_medians(job, x, {y, y + counted_run}, z);
}

// Swaps a warp's lanes with the places in their arrays.
__device__ __forceinline__ void transpose(float (&values)[batch], float* tile) {
  const int lane = threadIdx.x % warp_size;
#pragma unroll
  for (int i = 0; i < batch; ++i) tile[i * (batch + 1) + lane] = values[i];
  __syncwarp();
#pragma unroll
  for (int i = 0; i < batch; ++i) values[i] = tile[lane * (batch + 1) + i];
  __syncwarp();
}

// Van Herk's method, with a thread for a stretch of a line. The line is cut into segments as long
// as the window, which is then the end of one segment and the start of the next. A warp loads 32
// rows at a time, and for lines along x it transposes them.
template <bool AlongX>
__global__ void __launch_bounds__(line_threads)
    extremes_kernel(const __grid_constant__ LineExtremes pass, BlockGrid grid, int stretch) {
  extern __shared__ float shared[];
  const int window = 2 * pass.radius + 1, lane = threadIdx.x % warp_size,
            warp = threadIdx.x / warp_size;
  float* const ends = shared + threadIdx.x;
  float* const tile = shared + (window + 1) * line_threads + warp * batch * (batch + 1);
  const Offset block = grid.block();
  const Index line = block.x * line_threads + warp * warp_size, first = block.y * stretch;
  const Index lines = pass.out.extent[AlongX ? 1 : 0];
  if (line >= lines) return;
  const Index end = std::min(first + stretch, pass.out.extent[AlongX ? 0 : 1]);
  const Range read = Range{first - pass.radius, end + pass.radius}
                         .moved_by(pass.first)
                         .shared_with({0, pass.in.extent[AlongX ? 0 : 1]});

  // Calls visit(i, value) for this lane's part of a batch that starts at `from` along the lines.
  const auto for_batch = [&](const auto& view, Index from, Range valid, const auto& visit) {
    const Index x = (AlongX ? from : line) + lane, y = AlongX ? line : from;
    const Range rows = (AlongX ? Range{0, lines} : valid).moved_by(-y).shared_with({0, batch});
    const bool has_column = (AlongX ? valid : Range{0, lines}).holds(x);
    const int top = static_cast<int>(rows.begin),
              bottom = has_column ? static_cast<int>(rows.end) : 0;
    auto* value = view.row(y, block.z) + x;
#pragma unroll
    for (int i = 0; i < batch; ++i, value += view.pitch) {
      if (i >= top && i < bottom) visit(i, value);
    }
  };

  ends[window * line_threads] = -INFINITY;
  float start = -INFINITY;
  int place = 0;
  for (Index out = first - round_up(window - 1, batch); out < end; out += batch) {
    float values[batch];
#pragma unroll
    for (float& value : values) value = NAN;
    for_batch(pass.in, pass.first + out + pass.radius, read,
              [&](int i, const float* value) { values[i] = __ldg(value); });
    if (AlongX) transpose(values, tile);
#pragma unroll
    for (float& value : values) {
      const float own = pass.sign * value;
      start = fmaxf(start, own);
      value = fmaxf(start, ends[(place + 1) * line_threads]);
      ends[place * line_threads] = own;
      if (++place < window) continue;
      float rest = start = -INFINITY;
#pragma unroll 4
      for (; place > 0; --place)
        ends[(place - 1) * line_threads] = rest = fmaxf(rest, ends[(place - 1) * line_threads]);
    }
    if (out < first) continue;
    if (AlongX) transpose(values, tile);
    if (pass.original.data != nullptr) {
      for_batch(pass.original, out, {first, end}, [&](int i, const float* from) {
        values[i] = pass.distance(values[i], __ldg(from));
      });
    }
    const float sign = pass.original.data != nullptr ? 1 : pass.sign;
    for_batch(pass.out, out, {first, end}, [&](int i, float* value) { *value = sign * values[i]; });
  }
}

}  // namespace

void CudaRanks::extend(const ExtendBlock& step) { for_each_voxel(device_, step.extent(), step); }

void CudaRanks::take_medians(const Medians& job) {
  const auto launch = [&](auto kernel, int height) {
    const BlockGrid grid(job.out.extent, warp_size, median_rows * height);
    device_.launch(kernel, grid.count, warp_size * median_rows, 0, job, grid);
  };
  const auto sort = [&](auto network) { launch(network_kernel<decltype(network)>, Medians::tile); };
  if (!with_median_network(job.radius, sort)) launch(counting_kernel, counted_run);
}

void CudaRanks::take_extremes(const LineExtremes& pass) {
  Extent lines = pass.out.extent;  // With the length as y.
  if (pass.is_along_x) std::swap(lines.x, lines.y);
  // Lines are cut only to fill the GPU, since each stretch reads a window more.
  const Index cuts = ceil_div(Index{1} << 17, lines.x * lines.z);
  const Index stretch =
      round_up(std::clamp<Index>(ceil_div(lines.y, cuts), 4 * pass.radius + 1, 1 << 20), batch);
  const BlockGrid grid(lines, line_threads, stretch);
  const std::size_t floats =
      (2 * pass.radius + 2 + (pass.is_along_x ? batch + 1 : 0)) * line_threads;
  device_.launch(pass.is_along_x ? extremes_kernel<true> : extremes_kernel<false>, grid.count,
                 line_threads, floats * sizeof(float), pass, grid, static_cast<int>(stretch));
}

}  // namespace gpuimg::cuda
