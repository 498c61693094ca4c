#include "cuda/peaks.cuh"

#include <cmath>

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
// and their maxima over x and y. Beyond a border it reads the border again, which changes no
// maximum. Comparisons limit its speed, so the usual case has its own code: all three axes, and
// rows of whole quads.
template <bool Minima, bool IsUsual>
__global__ void __launch_bounds__(marking_warps* warp_size, 4)
    mark_kernel(const __grid_constant__ PeakScan scan, BlockGrid grid, int depth, float least) {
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
  const Index first = block.z * depth, end = min(first + depth, extent.z);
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

  float4 waiting[strip_rows], before[strip_rows];  // `waiting` is NaN where already beaten.
  for (int i = 0; i < strip_rows; ++i) waiting[i] = before[i] = all_four(NAN);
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
    unsigned nibbles = 0;
#pragma unroll
    for (int i = 0; i < strip_rows; ++i) {
      const float4 value = values[i + 1], last = waiting[i];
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
      const float4 across = along_z ? near : all_four(least);
      if (last.x >= across.x) nibbles |= 1U << 8 * i;
      if (last.y >= across.y) nibbles |= 2U << 8 * i;
      if (last.z >= across.z) nibbles |= 4U << 8 * i;
      if (last.w >= across.w) nibbles |= 8U << 8 * i;
      const auto unbeaten = [](float v, float a, float b) { return v >= a && !(v < b) ? v : NAN; };
      waiting[i] = {unbeaten(value.x, near.x, before[i].x), unbeaten(value.y, near.y, before[i].y),
                    unbeaten(value.z, near.z, before[i].z), unbeaten(value.w, near.w, before[i].w)};
      before[i] = across;
    }
    nibbles &= kept_bits;
    const unsigned bytes = nibbles | __shfl_down_sync(all_lanes, nibbles, 1) << 4;
    if (plane <= lead) continue;
#pragma unroll
    for (int i = 0; i < strip_rows; ++i) {
      if (i < rows_stored) out[i * row_bytes] = bytes >> 8 * i;
    }
    out += row_bytes * extent.y;
  }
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

struct Warp {
  static constexpr unsigned size = warp_size;
  __device__ unsigned rank() const { return threadIdx.x % warp_size; }
  __device__ Word ballot(bool vote) const { return __ballot_sync(all_lanes, vote); }

  template <class Visit>
  __device__ void for_each(const Box& box, Visit visit) const {
#pragma unroll 2
    for (unsigned i = rank(); i < box.count(); i += size) visit(box[i]);
  }
};

struct KeyLists {
  std::span<SortKey> lone_peaks, runs;
  unsigned long long* counts;
};

// Appends the keys that each lane lists with list(emit), by one atomic addition for the warp.
template <class List>
__device__ void append(std::span<SortKey> keys, unsigned long long* count, unsigned mine,
                       List list) {
  const Warp warp;
  if (warp.ballot(mine != 0) == 0) return;
  unsigned up_to_mine = mine;
  for (unsigned step = 1; step < warp_size; step *= 2) {
    const unsigned below = __shfl_up_sync(all_lanes, up_to_mine, step);
    if (warp.rank() >= step) up_to_mine += below;
  }
  unsigned long long at = warp.rank() == warp_size - 1 ? atomicAdd(count, up_to_mine) : 0;
  at = __shfl_sync(all_lanes, at, warp_size - 1) + up_to_mine - mine;
  list([&](SortKey key) {
    if (at < keys.size()) keys.data()[at] = key;
    ++at;
  });
}

// The whole warp searches each box of each lane.
__device__ void search_boxes(const PeakScan& scan, Offset p, Verdicts& verdicts) {
  const Warp warp;
  const Word to_search = verdicts.to_search(scan);
  for (Word lanes = warp.ballot(to_search != 0); lanes != 0; lanes &= lanes - 1) {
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
}

// Each lane has one word, or 0; their indices among the own rows' words rise with the lanes.
template <bool SearchesBoxes>
__device__ void examine_words(const PeakScan& scan, unsigned index, Word word,
                              const KeyLists& lists) {
  const Warp warp;
  const auto row_words = static_cast<unsigned>(scan.row_words());
  const Index row = scan.own_rows.begin + index / row_words;
  const Offset p{Index{index % row_words} * word_bits, row % scan.in.extent.y,
                 row / scan.in.extent.y};
  const bool is_flat = word != 0 && is_inside_plateau(scan, p, word);
  Verdicts verdicts = inspect_neighbours(scan, p, is_flat ? 0 : word);
  if (SearchesBoxes) search_boxes(scan, p, verdicts);
  append(lists.lone_peaks, lists.counts, __popc(verdicts.lone_peaks()),
         [&](auto emit) { for_each_lone_peak(scan, p, verdicts, emit); });

  // Flat words side by side make one run, which the first of them reports.
  const bool follows = __shfl_up_sync(all_lanes, index, 1) + 1 == index && p.x > 0;
  const Word continues = warp.ballot(is_flat && follows) & warp.ballot(is_flat) << 1;
  const auto list_runs = [&](auto emit) {
    for_each_run(scan, p, verdicts, [&](const Run& run) { emit(run.key()); });
    if (!is_flat || (continues >> warp.rank() & 1) != 0) return;
    const Index words = 1 + lowest_bit(~(continues >> warp.rank() >> 1));
    const auto length = static_cast<std::uint32_t>(min(words * word_bits, scan.in.extent.x - p.x));
    emit(Run{scan.own_index(p), length}.key());
  };
  unsigned runs = 0;
  list_runs([&](SortKey) { ++runs; });
  append(lists.runs, lists.counts + 1, runs, list_runs);
}

constexpr int examining_warps = 4;
// Few words have a candidate, so a warp gathers those from many, and its lanes all have work.
// Boxes are searched one after the other, so then it takes fewer.
template <bool SearchesBoxes>
constexpr int words_per_warp = SearchesBoxes ? 128 : 512;

template <bool SearchesBoxes>
__global__ void __launch_bounds__(examining_warps* warp_size, SearchesBoxes ? 8 : 7)
    examine_kernel(const __grid_constant__ PeakScan scan, KeyLists lists) {
  constexpr int words = words_per_warp<SearchesBoxes>;
  __shared__ std::uint16_t gathered[examining_warps][words];
  const Warp warp;
  std::uint16_t* const places = gathered[threadIdx.x / warp_size];
  const Index first = (Index{blockIdx.x} * examining_warps + threadIdx.x / warp_size) * words;
  const Index left = scan.own_rows.size() * scan.row_words() - first;
  const Word* const mine = scan.candidates + scan.own_rows.begin * scan.row_words() + first;
  Word loaded[words / warp_size];
#pragma unroll
  for (int i = 0; i < words / warp_size; ++i) {
    const unsigned place = i * warp_size + warp.rank();
    loaded[i] = place < left ? __ldg(mine + place) : 0;
  }
  int count = 0;
#pragma unroll
  for (int i = 0; i < words / warp_size; ++i) {
    const Word lanes = warp.ballot(loaded[i] != 0);
    if (loaded[i] != 0)
      places[count + __popc(lanes & first_bits(warp.rank()))] = i * warp_size + warp.rank();
    count += __popc(lanes);
  }
  __syncwarp();
  for (int done = 0; done < count; done += warp_size) {
    const bool has_word = done + warp.rank() < count;
    const unsigned place = places[has_word ? done + warp.rank() : 0];
    examine_words<SearchesBoxes>(scan, first + place, has_word ? __ldg(mine + place) : 0, lists);
  }
}

struct SampleKeys {
  PeakScan scan;
  const SortKey* keys;
  int shift;
  PeakSample* out;
  __device__ void operator()(Index i, Index, Index) const {
    out[i] = sample_at(scan, keys[i], shift);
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
  if (scan.threshold == INFINITY) {  // No float is the least one above that.
    GPUIMG_CUDA_CHECK(cudaMemsetAsync(
        scan.candidates, 0, extent.rows() * scan.row_words() * sizeof(Word), device_.stream()));
    return;
  }
  const bool is_usual = scan.radius.x > 0 && scan.radius.y > 0 && scan.radius.z > 0 &&
                        extent.x % 4 == 0 && scan.in.pitch < 1 << 28;
  const auto kernel = scan.sign < 0
                          ? (is_usual ? mark_kernel<true, true> : mark_kernel<true, false>)
                          : (is_usual ? mark_kernel<false, true> : mark_kernel<false, false>);
  device_.launch(kernel, grid.count, marking_warps * warp_size, 0, scan, grid, depth,
                 std::nextafter(scan.threshold, INFINITY));
}

void CudaPeaks::take_block_maxima(const PeakScan& scan) {
  const Extent blocks = scan.block_maxima.extent;
  const BlockGrid grid({scan.in.extent.x, blocks.y, blocks.z}, 4 * block_threads, 1);
  device_.launch(block_maxima_kernel, grid.count, block_threads, 0, scan, grid);
}

PeakCounts CudaPeaks::examine(const PeakScan& scan, std::span<SortKey> lone_peaks,
                              std::span<SortKey> runs) {
  const Buffer counts = device_.zeros(sizeof(PeakCounts));
  const bool searches = scan.block_maxima.data != nullptr;
  const Index words = examining_warps * (searches ? words_per_warp<true> : words_per_warp<false>);
  device_.launch(searches ? examine_kernel<true> : examine_kernel<false>,
                 ceil_div(scan.own_rows.size() * scan.row_words(), words),
                 examining_warps * warp_size, 0, scan,
                 KeyLists{lone_peaks, runs, as<unsigned long long>(counts)});
  return device_.read(as<PeakCounts>(counts));
}

void CudaPeaks::sample(const PeakScan& scan, std::span<const SortKey> keys, int shift,
                       PeakSample* out) {
  for_each_voxel(device_, {std::ssize(keys)}, SampleKeys{scan, keys.data(), shift, out});
}

}  // namespace gpuimg::cuda
