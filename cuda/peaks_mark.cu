#include <cmath>

#include "cuda/peaks.cuh"
#include "cuda/peaks_marches.cuh"

// The passes that read every voxel.
namespace gpuimg::cuda {
namespace {

constexpr int marking_warps = 4;

__device__ float4 most(float4 a, float4 b) {
  return {fmaxf(a.x, b.x), fmaxf(a.y, b.y), fmaxf(a.z, b.z), fmaxf(a.w, b.w)};
}

__device__ float4 all_four(float value) { return {value, value, value, value}; }

// Shifts in a bit for each value, which is set where `a` is less than `b`, and then `gap` bits of
// no meaning. It takes the difference's sign, since the GPU subtracts twice as fast as it compares.
// That needs denormals, and no NaN or -0; equal infinities give the GPU's one NaN, which is
// unsigned.
__device__ unsigned shift_in_less(unsigned bits, float4 a, float4 b, int gap) {
  const auto sign = [](float x, float y) { return __float_as_uint(__fsub_rn(x, y)); };
  bits = __funnelshift_l(sign(a.w, b.w), bits, 1);
  bits = __funnelshift_l(sign(a.z, b.z), bits, 1);
  bits = __funnelshift_l(sign(a.y, b.y), bits, 1);
  return __funnelshift_l(sign(a.x, b.x), bits, 1 + gap);
}

__device__ float4 without_negative_zero(float4 v) {
  return {__fadd_rn(v.x, 0), __fadd_rn(v.y, 0), __fadd_rn(v.z, 0), __fadd_rn(v.w, 0)};
}

// A warp keeps in registers the last plane's maxima over x and y. Beyond a border it reads the
// border again, which changes no maximum. Comparisons limit its speed, so the usual case has its
// own code: all three axes, and rows of whole quads.
template <bool Minima, bool IsUsual>
__global__ void __launch_bounds__(marking_warps* warp_size, IsUsual ? 6 : 5)
    mark_kernel(const __grid_constant__ PeakScan scan, BlockGrid grid, Marches marches,
                float least) {
  const Extent extent = scan.in.extent;
  const Offset block = grid.block();
  const int lane = threadIdx.x % warp_size;
  const Index x = block.x * strip_width + 4 * lane;
  const Index top = (block.y * marking_warps + threadIdx.x / warp_size) * strip_rows;
  if (top >= extent.y) return;
  const int width = static_cast<int>(min(extent.x - x, Index{5}));
  const int height = static_cast<int>(min(extent.y - top, Index{strip_rows}));
  const int side = lane == 0 && x > 0 ? -1 : lane == warp_size - 1 && width > 4 ? 4 : 0;
  const bool along_x = IsUsual || scan.radius.x > 0, along_y = IsUsual || scan.radius.y > 0;
  const bool along_z = IsUsual || scan.radius.z > 0,
             is_cut = !IsUsual && __any_sync(all_lanes, width < 4);
  const Index first = block.z * marches.depth, end = min(first + marches.depth, extent.z);
  const auto row_bytes = static_cast<unsigned>(scan.row_words() * sizeof(Word));
  const unsigned kept_bits = width > 0 ? 0x0f0f0f0f : 0;
  const int rows_stored = lane % 2 == 0 && x / 8 < row_bytes ? height : 0;
  // Narrow steps between the rows save most of the address arithmetic.
  using Step = std::conditional_t<IsUsual, int, Index>;
  Step steps[strip_rows + 2];
#pragma unroll
  for (int i = 0; i < strip_rows + 2; ++i) {
    steps[i] = (min(max(top + i - 1, Index{0}), extent.y - 1) - top) * scan.in.pitch;
  }
  const int lead = along_z && first > 0 ? 1 : 0, planes = lead + static_cast<int>(end - first);
  const int last_plane = along_z && end < extent.z ? planes : planes - 1;
  const float* source = scan.in.row(top, first - lead) + (width > 0 ? x : 0);
  auto* out = reinterpret_cast<std::uint8_t*>(scan.words(top, first)) + x / 8;

  float4 before[strip_rows];
  for (float4& v : before) v = all_four(lowest_value);
  // Masks have a bit for each voxel and a byte for each row. The last plane's `waiting` voxels are
  // unbeaten so far, and its maxima `rose` above those of the plane before it.
  unsigned waiting = 0, rose = 0;
  Word ties = 0;
  for (int plane = 0; plane <= planes; ++plane) {
    float4 values[strip_rows + 2];
    float beside[strip_rows + 2];
#pragma unroll
    for (int i = 0; i < strip_rows + 2; ++i) {
      const float4 v = __ldg(reinterpret_cast<const float4*>(source + steps[i]));
      values[i] = Minima ? float4{-v.x, -v.y, -v.z, -v.w} : v;
      beside[i] = side != 0 ? (Minima ? -1 : 1) * __ldg(source + side + steps[i]) : NAN;
    }
    if (plane < last_plane) source += scan.in.plane;
    if (is_cut) {
#pragma unroll
      for (float4& v : values) {
        v = {width > 0 ? v.x : NAN, width > 1 ? v.y : NAN, width > 2 ? v.z : NAN,
             width > 3 ? v.w : NAN};
      }
    }
    // `tops` are unbeaten in this plane; the maxima, which `least` keeps from being NaN, rise or
    // fall from the last.
    unsigned tops = 0, rises = 0, falls = 0;
#pragma unroll
    for (int i = strip_rows - 1; i >= 0; --i) {
      const float4 value = values[i + 1];
      float4 near = value;
      float edge = beside[i + 1];
      if (along_y) {  // Two outputs share the maximum of their own rows.
        const int own = i / 2 * 2 + 1, other = i % 2 == 0 ? i : i + 2;
        near = most(most(values[own], values[own + 1]), values[other]);
        edge = fmaxf(fmaxf(beside[own], beside[own + 1]), beside[other]);
      }
      if (along_x) {
        const float left = __shfl_up_sync(all_lanes, near.w, 1);
        const float right = __shfl_down_sync(all_lanes, near.x, 1);
        const float low = fmaxf(fmaxf(near.x, near.y), least),
                    high = fmaxf(fmaxf(near.z, near.w), least);
        near = {fmaxf(lane == 0 ? edge : left, low), fmaxf(low, near.z), fmaxf(near.y, high),
                width > 4 ? fmaxf(high, lane == warp_size - 1 ? edge : right) : high};
      } else {
        near = most(near, all_four(least));
      }
      if (value.x >= near.x) tops |= 1U << 8 * i;
      if (value.y >= near.y) tops |= 2U << 8 * i;
      if (value.z >= near.z) tops |= 4U << 8 * i;
      if (value.w >= near.w) tops |= 8U << 8 * i;
      if (!along_z) continue;
      near = without_negative_zero(near);
      rises = shift_in_less(rises, before[i], near, i > 0 ? 4 : 0);
      falls = shift_in_less(falls, near, before[i], i > 0 ? 4 : 0);
      before[i] = near;
    }
    const unsigned nibbles = waiting & ~rises & kept_bits, tied = nibbles & ~(rose & falls);
    waiting = tops & ~falls;
    rose = rises;
    const unsigned bytes = nibbles | __shfl_down_sync(all_lanes, nibbles, 1) << 4;
    if (plane <= lead) continue;
    if (__any_sync(all_lanes, tied != 0)) ties |= Word{1} << (plane - lead - 1);
#pragma unroll
    for (int i = 0; i < strip_rows; ++i) {
      if (i < rows_stored) out[i * row_bytes] = bytes >> 8 * i;
    }
    out += row_bytes * extent.y;
  }
  if (lane == 0) scan.hints[marches.through({x, top, first})] = ties;
}

constexpr int block_threads = 128;

// A thread takes four x through all rows of a block, and the lanes of a block then pool theirs.
__global__ void __launch_bounds__(block_threads)
    block_maxima_kernel(const __grid_constant__ PeakScan scan, BlockGrid grid) {
  const Extent extent = scan.in.extent;
  const Offset block = grid.block();
  const Index x = 4 * (block.x * block_threads + threadIdx.x), width = extent.x - x;
  const Index y = block.y << scan.block_bits[1], z = block.z << scan.block_bits[2];
  const int last_y = static_cast<int>(min(extent.y - y, Index{1} << scan.block_bits[1])) - 1;
  const int last_z = static_cast<int>(min(extent.z - z, Index{1} << scan.block_bits[2])) - 1;
  const float* corner = scan.in.row(y, z) + (width > 0 ? x : 0);
  float4 top = all_four(lowest_value);
#pragma unroll 4
  for (int i = 0; i < 1 << (scan.block_bits[1] + scan.block_bits[2]); ++i) {
    const int j = min(i & ((1 << scan.block_bits[1]) - 1), last_y);
    const int k = min(i >> scan.block_bits[1], last_z);
    const float4 v =
        __ldg(reinterpret_cast<const float4*>(corner + k * scan.in.plane + j * scan.in.pitch));
    top = most(top, {scan.sign * v.x, scan.sign * v.y, scan.sign * v.z, scan.sign * v.w});
  }
  float tops[4] = {top.x, top.y, top.z, top.w};
#pragma unroll
  for (int i = 0; i < 4; ++i) tops[i] = i < width ? tops[i] : lowest_value;
  const int side = 1 << scan.block_bits[0];
  if (side > 1) tops[0] = fmaxf(tops[0], tops[1]);
  if (side > 1) tops[2] = fmaxf(tops[2], tops[3]);
  if (side > 2) tops[0] = fmaxf(tops[0], tops[2]);
  for (int step = 1; 4 * step < side; step *= 2)
    tops[0] = fmaxf(tops[0], __shfl_xor_sync(all_lanes, tops[0], step));
  float* const out = scan.block_maxima.row(block.y, block.z);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (i < width && ((x + i) & (side - 1)) == 0) out[(x + i) >> scan.block_bits[0]] = tops[i];
  }
}

}  // namespace

Buffer CudaPeaks::mark_candidates(PeakScan& scan) {
  const Extent extent = scan.in.extent;
  if (scan.threshold == INFINITY) {  // No float is the least one above that.
    GPUIMG_CUDA_CHECK(cudaMemsetAsync(
        scan.candidates, 0, extent.rows() * scan.row_words() * sizeof(Word), device_.stream()));
    return {};
  }
  const Marches marches(extent);
  Buffer hints = device_.memory().allocate(marches.count() * Index{sizeof(Word)});
  scan.hints = as<Word>(hints);
  const BlockGrid grid({extent.x, extent.y, marches.deep}, strip_width, marking_warps * strip_rows);
  const bool is_usual = scan.radius.x > 0 && scan.radius.y > 0 && scan.radius.z > 0 &&
                        extent.x % 4 == 0 && scan.in.pitch < 1 << 28;
  const auto kernel = scan.sign < 0
                          ? (is_usual ? mark_kernel<true, true> : mark_kernel<true, false>)
                          : (is_usual ? mark_kernel<false, true> : mark_kernel<false, false>);
  device_.launch(kernel, grid.count, marking_warps * warp_size, 0, scan, grid, marches,
                 std::nextafter(scan.threshold, INFINITY));
  return hints;
}

void CudaPeaks::take_block_maxima(const PeakScan& scan) {
  const Extent blocks = scan.block_maxima.extent;
  const BlockGrid grid({scan.in.extent.x, blocks.y, blocks.z}, 4 * block_threads, 1);
  device_.launch(block_maxima_kernel, grid.count, block_threads, 0, scan, grid);
}

}  // namespace gpuimg::cuda
