#include <algorithm>
#include <array>
#include <bit>

#include "core/ops/rank/selection.hpp"
#include "cuda/for_each_voxel.cuh"
#include "cuda/ranks.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int median_rows = 4, counted_run = 16;
// A batch is the values that a thread loads at once.
constexpr int column_threads = 64, column_batch = 32, row_threads = 128, row_batch = 20;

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

extern __shared__ float4 shared_quads[];

// Van Herk's method, with a thread for a stretch of a column. The column is cut into segments as
// long as the window, which is then the end of one segment and the start of the next.
template <bool HasOriginal>
__global__ void __launch_bounds__(column_threads, 8)
    column_extremes_kernel(const __grid_constant__ LineExtremes pass, BlockGrid grid, int stretch) {
  constexpr int batch = column_batch;
  const int window = 2 * pass.radius + 1;
  float* const ends = reinterpret_cast<float*>(shared_quads) + threadIdx.x;
  const Offset block = grid.block();
  const Index x = block.x * column_threads + threadIdx.x, first = block.y * stretch;
  if (x >= pass.out.extent.x) return;
  const Index end = std::min(first + stretch, pass.out.extent.y);
  const Range read = Range{first - pass.radius, end + pass.radius}
                         .moved_by(pass.first)
                         .shared_with({0, pass.in.extent.y});

  // Calls visit(i, value) for the valid rows of a batch that starts at row y.
  const auto for_batch = [&](const auto& view, Index y, Range valid, const auto& visit) {
    const Range rows = valid.moved_by(-y).shared_with({0, batch});
    const int top = static_cast<int>(rows.begin), bottom = static_cast<int>(rows.end);
    auto* value = view.row(y, block.z) + x;
#pragma unroll
    for (int i = 0; i < batch; ++i, value += view.pitch) {
      if (i >= top && i < bottom) visit(i, value);
    }
  };

  ends[window * column_threads] = -INFINITY;
  float start = -INFINITY;
  int place = 0;
  for (Index out = first - round_up(window - 1, batch); out < end; out += batch) {
    float values[batch], originals[batch];
#pragma unroll
    for (float& value : values) value = NAN;
    for_batch(pass.in, pass.first + out + pass.radius, read,
              [&](int i, const float* value) { values[i] = __ldg(value); });
    if (HasOriginal)
      for_batch(pass.original, out, {first, end},
                [&](int i, const float* value) { originals[i] = __ldg(value); });
#pragma unroll
    for (float& value : values) {
      const float own = pass.sign * value;
      start = fmaxf(start, own);
      value = fmaxf(start, ends[(place + 1) * column_threads]);
      ends[place * column_threads] = own;
      if (++place < window) continue;
      float rest = start = -INFINITY;
#pragma unroll 4
      for (; place > 0; --place)
        ends[(place - 1) * column_threads] = rest = fmaxf(rest, ends[(place - 1) * column_threads]);
    }
    if (out < first) continue;
    for_batch(pass.out, out, {first, end}, [&](int i, float* value) {
      *value = HasOriginal ? pass.distance(values[i], originals[i]) : pass.sign * values[i];
    });
  }
}

using Quad = std::array<float, 4>;

__device__ __forceinline__ float largest_of(Quad four) {
  return fmaxf(fmaxf(four[0], four[1]), fmaxf(four[2], four[3]));
}

// A stretch of a row in shared memory, with the largest value of each quad.
struct RowStretch {
  float4* quads;
  float* tops;

  // The quads that the windows of one quad reach beyond it.
  static constexpr int quads_beyond(int radius) { return radius / 2 + 1; }

  __device__ Quad operator[](int quad) const { return std::bit_cast<Quad>(quads[quad]); }

  // The largest in each of the windows that start in a quad. They all hold the quads between their
  // first and their last.
  __device__ __forceinline__ Quad windows_from(int quad, int radius) const {
    const int last = quad + radius / 2;
    const Quad head = (*this)[quad], next = (*this)[last + 1];
    if (radius == 1) {
      const float inner = fmaxf(head[1], head[2]), outer = fmaxf(head[3], next[0]);
      return {fmaxf(head[0], inner), fmaxf(inner, head[3]), fmaxf(head[2], outer),
              fmaxf(outer, next[1])};
    }
    float largest = -INFINITY;
#pragma unroll 2
    for (int i = quad + 1; i < last; ++i) largest = fmaxf(largest, tops[i]);
    Quad tail = (*this)[last], result;
    if (radius % 2 != 0)
      tail = {fmaxf(fmaxf(tail[0], tail[1]), tail[2]), tail[3], next[0], next[1]};
#pragma unroll
    for (int i = 0; i < 4; ++i) result[i] = largest = fmaxf(largest, tail[i]);
    largest = -INFINITY;
#pragma unroll
    for (int i = 3; i >= 0; --i) result[i] = fmaxf(result[i], largest = fmaxf(largest, head[i]));
    return result;
  }
};

struct StretchSize {
  int outputs;  // In a stretch.
  int quads;    // That it holds, with its halo.
  int room;     // In quads, for whole batches.
};

// So many lanes share a stretch.
template <int Lanes>
__global__ void __launch_bounds__(row_threads, 8)
    row_extremes_kernel(const __grid_constant__ LineExtremes pass, BlockGrid grid,
                        StretchSize size) {
  const int lane = threadIdx.x % Lanes, team = threadIdx.x / Lanes, count = row_threads / Lanes;
  const Offset block = grid.block();
  const Index left = block.x * size.outputs, y = block.y * count + team;
  if (y >= pass.out.extent.y) return;
  const RowStretch row{
      shared_quads + team * size.room,
      reinterpret_cast<float*>(shared_quads + count * size.room) + team * size.room};
  const int width = static_cast<int>(min(Index{size.outputs}, pass.out.extent.x - left));
  // The part of a stretch with this halo that lies within the row.
  const auto inside = [&](int halo) {
    const Range part = Range{0, pass.in.extent.x}
                           .moved_by(halo - pass.first - left)
                           .shared_with({0, width + 2 * halo});
    return int2{static_cast<int>(part.begin), static_cast<int>(part.end)};
  };

  const float* const in = pass.in.row(y, block.z) + pass.first + left - pass.reach();
  const int2 read = inside(pass.reach());
  for (int first = lane; first < 4 * size.quads; first += row_batch * Lanes) {
    const auto before = [&](int end) {
      return (1U << min(ceil_div(max(end - first, 0), Lanes), Index{row_batch})) - 1;
    };
    const unsigned exists = before(read.y) & ~before(read.x);  // A bit for each value.
    const float* own = in + first;
    asm("" : "+l"(own));  // Or the compiler works it out anew for each load.
    float values[row_batch];
#pragma unroll
    for (int i = 0; i < row_batch; ++i) values[i] = exists >> i & 1 ? __ldg(own + i * Lanes) : NAN;
#pragma unroll
    for (int i = 0; i < row_batch; ++i)
      reinterpret_cast<float*>(row.quads)[first + i * Lanes] = pass.first_sign() * values[i];
  }
  __syncwarp();
  for (int quad = lane; quad < size.quads; quad += Lanes) row.tops[quad] = largest_of(row[quad]);
  __syncwarp();

  const int wanted = ceil_div(width, 4);
  if (pass.is_opening) {
    // Windows only look ahead, so the first extremes can take the place of their values.
    const int2 kept = inside(pass.radius);
    const int end = wanted + row.quads_beyond(pass.radius);
    for (int quad = lane; quad - lane < end; quad += Lanes) {
      Quad four = row.windows_from(min(quad, end - 1), pass.radius);
      for (float& value : four) value = -value;
      if (4 * quad < kept.x || 4 * quad + 4 > kept.y) {
#pragma unroll
        for (int i = 0; i < 4; ++i)
          four[i] = 4 * quad + i >= kept.x && 4 * quad + i < kept.y ? four[i] : NAN;
      }
      __syncwarp();
      if (quad < end)
        row.quads[quad] = std::bit_cast<float4>(four), row.tops[quad] = largest_of(four);
    }
    __syncwarp();
  }
  auto* const out = reinterpret_cast<float4*>(pass.out.row(y, block.z) + left);
  for (int quad = lane; quad < wanted; quad += Lanes) {
    Quad four = row.windows_from(quad, pass.radius);
    if (pass.original.data == nullptr) {
      for (float& value : four) value *= pass.sign;
    } else {
      const float* const original = pass.original.row(y, block.z) + left;
#pragma unroll
      for (int i = 0; i < 4; ++i)
        four[i] = pass.distance(four[i], __ldg(original + min(4 * quad + i, width - 1)));
    }
    out[quad] = std::bit_cast<float4>(four);
  }
}

void take_row_extremes(const Device& device, const LineExtremes& pass) {
  const int outputs = static_cast<int>(round_up(std::min<Index>(pass.out.extent.x, 512), 4));
  const int quads = outputs / 4 + (pass.is_opening ? 2 : 1) * RowStretch::quads_beyond(pass.radius);
  // Short rows share a warp.
  constexpr int few = 4;
  const int lanes = 4 * quads <= few * row_batch ? few : warp_size;
  const int room = round_up(quads, lanes * row_batch / 4);
  const BlockGrid grid(pass.out.extent, outputs, row_threads / lanes);
  device.launch(lanes == few ? row_extremes_kernel<few> : row_extremes_kernel<warp_size>,
                grid.count, row_threads,
                (sizeof(float4) + sizeof(float)) * room * (row_threads / lanes), pass, grid,
                StretchSize{outputs, quads, room});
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
  if (pass.is_along_x) return take_row_extremes(device_, pass);
  const Extent extent = pass.out.extent;
  // Columns are cut only to fill the GPU, since each stretch reads a window more.
  const Index cuts = ceil_div(Index{1} << 19, extent.x * extent.z);
  const Index stretch = round_up(
      std::clamp<Index>(ceil_div(extent.y, cuts), 4 * pass.radius + 1, 1 << 20), column_batch);
  const BlockGrid grid(extent, column_threads, stretch);
  device_.launch(
      pass.original.data != nullptr ? column_extremes_kernel<true> : column_extremes_kernel<false>,
      grid.count, column_threads, sizeof(float) * (2 * pass.radius + 2) * column_threads, pass,
      grid, static_cast<int>(stretch));
}

}  // namespace gpuimg::cuda
