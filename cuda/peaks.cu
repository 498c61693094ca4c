#include "cuda/peaks.cuh"

#include "cuda/for_each_voxel.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int strip_width = 4 * warp_size;
constexpr int strip_rows = 4;
constexpr int marking_warps = 4;

__device__ float4 most(float4 a, float4 b) {
  return {fmaxf(a.x, b.x), fmaxf(a.y, b.y), fmaxf(a.z, b.z), fmaxf(a.w, b.w)};
}

__device__ float4 all_four(float value) { return {value, value, value, value}; }

// A warp marches along z with a strip of four rows, and keeps in registers the last plane's values
// and their maxima over x and y. fmaxf passes over NaN, which stands for all that lies outside.
template <bool Minima>
__global__ void __launch_bounds__(marking_warps* warp_size, 4)
    mark_kernel(const __grid_constant__ PeakScan scan, BlockGrid grid, int depth) {
  const Extent extent = scan.in.extent;
  const Offset block = grid.block();
  const int lane = threadIdx.x % warp_size;
  const Index x = block.x * strip_width + 4 * lane;
  const Index top = (block.y * marking_warps + threadIdx.x / warp_size) * strip_rows;
  if (top >= extent.y) return;
  const int width = static_cast<int>(min(extent.x - x, Index{5}));
  const int height = static_cast<int>(min(extent.y - top, Index{strip_rows + 1}));
  const int side = lane == 0 && x > 0 ? -1 : lane == warp_size - 1 && width > 4 ? 4 : 0;
  const bool along_x = scan.radius.x > 0, along_y = scan.radius.y > 0, along_z = scan.radius.z > 0;
  const Index first = block.z * depth, end = min(first + depth, extent.z);
  const Index row_bytes = scan.row_words() * sizeof(Word);
  const bool stores = lane % 2 == 0 && x / 8 < row_bytes;

  float4 waiting[strip_rows], before[strip_rows];  // `waiting` is NaN where already beaten.
  for (int i = 0; i < strip_rows; ++i) waiting[i] = before[i] = all_four(NAN);
  for (Index z = first - (along_z && first > 0); z <= end; ++z) {
    const bool has_plane = z < extent.z && (z < end || along_z);
    float4 values[strip_rows + 2];
    float beside[strip_rows + 2];
    const float* row = scan.in.row(top - 1, z) + x;
#pragma unroll
    for (int i = 0; i < strip_rows + 2; ++i, row += scan.in.pitch) {
      const bool exists = has_plane && width > 0 && i <= height && (i > 0 || top > 0);
      values[i] = exists ? __ldg(reinterpret_cast<const float4*>(row)) : all_four(NAN);
      beside[i] = exists && side != 0 ? __ldg(row + side) : NAN;
    }
#pragma unroll
    for (int i = 0; i < strip_rows + 2; ++i) {
      float4& v = values[i];
      if (width < 4) v = {v.x, width > 1 ? v.y : NAN, width > 2 ? v.z : NAN, NAN};
      if (Minima) v = {-v.x, -v.y, -v.z, -v.w};
      if (Minima) beside[i] = -beside[i];
    }
    unsigned nibbles = 0;
#pragma unroll
    for (int i = 0; i < strip_rows; ++i) {
      const float4 value = values[i + 1];
      float4 near = value;
      float edge = beside[i + 1];
      if (along_y) {
        near = most(near, most(values[i], values[i + 2]));
        edge = fmaxf(edge, fmaxf(beside[i], beside[i + 2]));
      }
      if (along_x) {
        const float left = __shfl_up_sync(all_lanes, near.w, 1);
        const float right = __shfl_down_sync(all_lanes, near.x, 1);
        const float low = fmaxf(near.x, near.y), high = fmaxf(near.z, near.w);
        near = {fmaxf(lane == 0 ? edge : left, low), fmaxf(low, near.z), fmaxf(near.y, high),
                fmaxf(high, lane == warp_size - 1 ? edge : right)};
      }
      const float4 across = along_z ? near : all_four(NAN), last = waiting[i];
      const auto stays = [&](float v, float rival) { return v > scan.threshold && !(v < rival); };
      nibbles |= (stays(last.x, across.x) | stays(last.y, across.y) << 1 |
                  stays(last.z, across.z) << 2 | stays(last.w, across.w) << 3)
                 << 8 * i;
      const float4 rival = most(near, before[i]);
      waiting[i] = {value.x >= rival.x ? value.x : NAN, value.y >= rival.y ? value.y : NAN,
                    value.z >= rival.z ? value.z : NAN, value.w >= rival.w ? value.w : NAN};
      before[i] = across;
    }
    const unsigned bytes = nibbles | __shfl_down_sync(all_lanes, nibbles, 1) << 4;
    if (z <= first || !stores) continue;
    auto* out = reinterpret_cast<std::uint8_t*>(scan.words(top, z - 1)) + x / 8;
#pragma unroll
    for (int i = 0; i < strip_rows; ++i) {
      if (i < height) out[i * row_bytes] = bytes >> 8 * i;
    }
  }
}

constexpr int block_threads = 128;

// A thread takes one x through all rows of a block, and the lanes of a block then pool theirs.
__global__ void __launch_bounds__(block_threads)
    block_maxima_kernel(const __grid_constant__ PeakScan scan, BlockGrid grid) {
  const Extent extent = scan.in.extent;
  const Offset block = grid.block();
  const Index x = block.x * block_threads + threadIdx.x;
  const Index y = block.y << scan.block_bits[1], z = block.z << scan.block_bits[2];
  const int last_y = static_cast<int>(min(extent.y - y, Index{1} << scan.block_bits[1])) - 1;
  const int last_z = static_cast<int>(min(extent.z - z, Index{1} << scan.block_bits[2])) - 1;
  const float* corner = scan.in.row(y, z) + min(x, extent.x - 1);
  float top = lowest_value;
#pragma unroll 8
  for (int i = 0; i < 1 << (scan.block_bits[1] + scan.block_bits[2]); ++i) {
    const int j = min(i & ((1 << scan.block_bits[1]) - 1), last_y);
    const int k = min(i >> scan.block_bits[1], last_z);
    top = fmaxf(top, scan.sign * __ldg(corner + k * scan.in.plane + j * scan.in.pitch));
  }
  const int side = 1 << scan.block_bits[0];
  for (int step = 1; step < side; step *= 2)
    top = fmaxf(top, __shfl_xor_sync(all_lanes, top, step));
  if (x < extent.x && threadIdx.x % side == 0) {
    scan.block_maxima.row(block.y, block.z)[x >> scan.block_bits[0]] = top;
  }
}

struct Warp {
  static constexpr unsigned size = warp_size;
  __device__ unsigned rank() const { return threadIdx.x % warp_size; }
  __device__ Word ballot(bool vote) const { return __ballot_sync(all_lanes, vote); }

  template <class Visit>
  __device__ void for_each(const Box& box, Visit visit) const {
    for (unsigned i = rank(); i < box.count(); i += size) visit(box[i]);
  }
};

struct KeyLists {
  std::span<SortKey> lone_peaks, runs;
  unsigned long long* counts;
};

constexpr int examining_threads = 256;

// A thread for each word. Its warp helps it to search a box.
template <bool SearchesBoxes>
__global__ void __launch_bounds__(examining_threads)
    examine_kernel(const __grid_constant__ PeakScan scan, KeyLists lists) {
  __shared__ unsigned block_counts[2];
  __shared__ unsigned long long block_starts[2];
  if (threadIdx.x < 2) block_counts[threadIdx.x] = 0;
  const Warp warp;
  const auto row_words = static_cast<unsigned>(scan.row_words());
  const Index index = Index{blockIdx.x} * examining_threads + threadIdx.x;
  const Word word = index < scan.own_rows.size() * row_words
                        ? scan.candidates[scan.own_rows.begin * row_words + index]
                        : 0;
  if (!__syncthreads_or(word != 0)) return;
  const Index row = scan.own_rows.begin + static_cast<unsigned>(index) / row_words;
  const Offset p{Index{static_cast<unsigned>(index) % row_words} * word_bits,
                 row % scan.in.extent.y, row / scan.in.extent.y};

  const bool is_flat = word != 0 && is_inside_plateau(scan, p, word);
  Verdicts verdicts = inspect_neighbours(scan, p, is_flat ? 0 : word);
  const Word to_search = SearchesBoxes ? verdicts.to_search(scan) : 0;
  for (Word lanes = SearchesBoxes ? warp.ballot(to_search != 0) : 0; lanes != 0;
       lanes &= lanes - 1) {
    const int lane = lowest_bit(lanes);
    const auto theirs = [&](auto value) { return __shfl_sync(all_lanes, value, lane); };
    const Offset start{theirs(p.x), theirs(p.y), theirs(p.z)};
    const Word has_equal = theirs(verdicts.has_equal);
    for (Word rest = theirs(to_search); rest != 0; rest &= rest - 1) {
      const int bit = lowest_bit(rest);
      const Rival rival =
          find_rival(scan, {start.x + bit, start.y, start.z}, (has_equal >> bit & 1) != 0, warp);
      if (warp.rank() == lane) verdicts.note(bit, rival);
    }
  }

  // Flat words side by side make one run, which the first of them reports.
  const Word flat = warp.ballot(is_flat);
  const Word continues = warp.ballot(is_flat && p.x > 0) & flat << 1;
  const auto emit_runs = [&](auto emit) {
    for_each_run(scan, p, verdicts, emit);
    if (!is_flat || (continues >> warp.rank() & 1) != 0) return;
    const Index words = 1 + lowest_bit(~(continues >> warp.rank() >> 1));
    emit(Run{scan.own_index(p),
             static_cast<std::uint32_t>(min(words * word_bits, scan.in.extent.x - p.x))});
  };
  unsigned runs = 0;
  emit_runs([&](const Run&) { ++runs; });
  const unsigned lone = __popc(verdicts.lone_peaks());
  const unsigned lone_before = lone != 0 ? atomicAdd(&block_counts[0], lone) : 0;
  const unsigned runs_before = runs != 0 ? atomicAdd(&block_counts[1], runs) : 0;
  __syncthreads();
  if (threadIdx.x < 2 && block_counts[threadIdx.x] != 0) {
    block_starts[threadIdx.x] = atomicAdd(&lists.counts[threadIdx.x], block_counts[threadIdx.x]);
  }
  __syncthreads();
  const auto append = [&](std::span<SortKey> list, unsigned long long at, SortKey key) {
    if (at < list.size()) list.data()[at] = key;
  };
  unsigned done = 0;
  for_each_lone_peak(scan, p, verdicts, [&](SortKey key) {
    append(lists.lone_peaks, block_starts[0] + lone_before + done++, key);
  });
  done = 0;
  emit_runs([&](const Run& run) {
    append(lists.runs, block_starts[1] + runs_before + done++, run.key());
  });
}

struct SampleKeys {
  PeakScan scan;
  const SortKey* keys;
  int shift;
  PeakSample* out;
  __device__ void operator()(Index i, Index, Index) const {
    out[i] = sample_at(scan, scan.own_voxel(low_half(keys[i] >> shift)));
  }
};

}  // namespace

void CudaPeaks::mark_candidates(const PeakScan& scan) {
  const Extent extent = scan.in.extent;
  constexpr int height = marking_warps * strip_rows;
  // Deep marches read fewer planes twice, but there must be enough blocks to fill the chip.
  const Index columns = ceil_div(extent.x, strip_width) * ceil_div(extent.y, height);
  const auto depth = static_cast<int>(std::clamp<Index>(extent.z * columns / 2048, 4, 32));
  const BlockGrid grid({extent.x, extent.y, ceil_div(extent.z, depth)}, strip_width, height);
  device_.launch(scan.sign < 0 ? mark_kernel<true> : mark_kernel<false>, grid.count,
                 marking_warps * warp_size, 0, scan, grid, depth);
}

void CudaPeaks::take_block_maxima(const PeakScan& scan) {
  const Extent blocks = scan.block_maxima.extent;
  const BlockGrid grid({scan.in.extent.x, blocks.y, blocks.z}, block_threads, 1);
  device_.launch(block_maxima_kernel, grid.count, block_threads, 0, scan, grid);
}

PeakCounts CudaPeaks::examine(const PeakScan& scan, std::span<SortKey> lone_peaks,
                              std::span<SortKey> runs) {
  const Buffer counts = device_.zeros(sizeof(PeakCounts));
  device_.launch(scan.block_maxima.data != nullptr ? examine_kernel<true> : examine_kernel<false>,
                 ceil_div(scan.own_rows.size() * scan.row_words(), examining_threads),
                 examining_threads, 0, scan,
                 KeyLists{lone_peaks, runs, as<unsigned long long>(counts)});
  return device_.read(as<PeakCounts>(counts));
}

void CudaPeaks::sample(const PeakScan& scan, std::span<const SortKey> keys, int shift,
                       PeakSample* out) {
  for_each_voxel(device_, {std::ssize(keys)}, SampleKeys{scan, keys.data(), shift, out});
}

}  // namespace gpuimg::cuda
