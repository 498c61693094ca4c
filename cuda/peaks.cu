#include "cuda/peaks.cuh"

#include "cuda/peaks_marches.cuh"

// From the marks to lists of peaks and runs.
namespace gpuimg::cuda {
namespace {

struct Warp {
  static constexpr unsigned size = warp_size;
  __device__ unsigned rank() const { return threadIdx.x % warp_size; }
  __device__ Word ballot(bool vote) const { return __ballot_sync(all_lanes, vote); }

  template <class Visit>
  __device__ void for_each(const StepBox& box, Visit visit) const {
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

// Whether no block that touches the boxes of a run holds a greater voxel.
__device__ bool is_unrivalled(const PeakScan& scan, Offset p, int length) {
  StepBox blocks;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const Index radius = scan.radius[axis], last = p[axis] + (axis == 0 ? length - 1 : 0);
    blocks.first[axis] = max(p[axis] - radius, Index{0}) >> scan.block_bits[axis];
    blocks.last[axis] = min(last + radius, scan.in.extent[axis] - 1) >> scan.block_bits[axis];
  }
  const float value = scan.at(p);
  bool has_rival = false;
  for (int z = blocks.first[2]; z <= blocks.last[2] && !has_rival; ++z) {
    for (int y = blocks.first[1]; y <= blocks.last[1]; ++y) {
      const float* const row = scan.block_maxima.row(y, z);
      for (int x = blocks.first[0]; x <= blocks.last[0]; ++x) has_rival |= __ldg(row + x) > value;
    }
  }
  return !has_rival;
}

// The whole warp searches each box of each lane. Clipped regions have very many, but there each
// lane can see for itself that there is nothing to find.
__device__ void search_boxes(const PeakScan& scan, Offset p, Verdicts& verdicts) {
  const Warp warp;
  Word to_search = verdicts.to_search(scan);
  for (Word rest = verdicts.has_equal; (rest & to_search) != 0;) {
    const Word run = first_run(scan, rest);
    rest &= ~run;
    if ((run & verdicts.spoilt) != 0 || (run & to_search) == 0 ||
        is_unrivalled(scan, {p.x + lowest_bit(run), p.y, p.z}, count_bits(run))) {
      to_search &= ~run;
    }
  }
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

// Scattered reads limit this, so a candidate is settled within its own plane where the hints allow.
__device__ Verdicts inspect(const PeakScan& scan, const Marches& marches, Offset p, Word word) {
  PeakScan in_plane = scan;
  in_plane.radius.z = 0;
  const Word settled = word == 0 || marches.may_tie(scan, p)
                           ? 0
                           : inspect_neighbours(in_plane, p, word).lone_peaks();
  Verdicts verdicts = inspect_neighbours(scan, p, word & ~settled);
  verdicts.touches_smaller |= settled;
  verdicts.on_rim |= settled;
  return verdicts;
}

// Each lane has one word, or 0; their indices among the own rows' words rise with the lanes.
template <bool SearchesBoxes>
__device__ void examine_words(const PeakScan& scan, const Marches& marches, unsigned index,
                              Word word, const KeyLists& lists) {
  const Warp warp;
  const auto row_words = static_cast<unsigned>(scan.row_words());
  Offset p = place_of(static_cast<unsigned>(scan.own_rows().begin) * row_words + index,
                      {row_words, scan.in.extent.y});
  p.x *= word_bits;
  word &= bits_within(scan.own, p);
  const bool is_flat = word != 0 && is_inside_plateau(scan, p, word);
  Verdicts verdicts = inspect(scan, marches, p, is_flat ? 0 : word);
  if (SearchesBoxes) search_boxes(scan, p, verdicts);
  append(lists.lone_peaks, lists.counts, count_bits(verdicts.lone_peaks()),
         [&](auto emit) { for_each_lone_peak(scan, p, verdicts, emit); });

  // Flat words side by side make one run, which the first of them reports.
  const bool follows = __shfl_up_sync(all_lanes, index, 1) + 1 == index && p.x > 0;
  const Word continues = warp.ballot(is_flat && follows) & warp.ballot(is_flat) << 1;
  const auto list_runs = [&](auto emit) {
    for_each_run(scan, p, verdicts, [&](const Run& run) { emit(run.key()); });
    if (!is_flat || (continues >> warp.rank() & 1) != 0) return;
    const Index words = 1 + lowest_bit(~(continues >> warp.rank() >> 1));
    const auto length = static_cast<std::uint32_t>(min(words * word_bits, scan.in.extent.x - p.x));
    emit(Run{scan.index_of(p), length}.key());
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
    examine_kernel(const __grid_constant__ PeakScan scan, Marches marches, KeyLists lists) {
  constexpr int words = words_per_warp<SearchesBoxes>;
  __shared__ std::uint16_t gathered[examining_warps][words];
  const Warp warp;
  std::uint16_t* const places = gathered[threadIdx.x / warp_size];
  const Index first = (Index{blockIdx.x} * examining_warps + threadIdx.x / warp_size) * words;
  const Index left = scan.own_rows().size() * scan.row_words() - first;
  const Word* const mine = scan.candidates + scan.own_rows().begin * scan.row_words() + first;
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
    examine_words<SearchesBoxes>(scan, marches, first + place, has_word ? __ldg(mine + place) : 0,
                                 lists);
  }
}

struct Tally {
  Index lone_peaks, runs;
  PeakSample first_runs[few_runs];
};

__global__ void __launch_bounds__(few_runs)
    tally_kernel(const __grid_constant__ PeakScan scan, KeyLists lists, Tally* tally) {
  const unsigned i = threadIdx.x;
  if (i == 0) {
    tally->lone_peaks = lists.counts[0];
    tally->runs = lists.counts[1];
  }
  if (i < lists.counts[1] && i < lists.runs.size())
    tally->first_runs[i] = sample_at(scan, lists.runs.data()[i], run_index_shift);
}

constexpr int step_threads = 256;

template <class Step>
__global__ void __launch_bounds__(step_threads) step_kernel(const __grid_constant__ Step step) {
  const Index i = Index{blockIdx.x} * step_threads + threadIdx.x;
  if (i < step.count) step(i);
}

}  // namespace

PeakCounts CudaPeaks::examine(const PeakScan& scan, std::span<SortKey> lone_peaks,
                              std::span<SortKey> runs) {
  const Buffer counts = device_.zeros(2 * sizeof(Index));
  const KeyLists lists{lone_peaks, runs, as<unsigned long long>(counts)};
  const bool searches = scan.block_maxima.data != nullptr;
  const Index words = examining_warps * (searches ? words_per_warp<true> : words_per_warp<false>);
  device_.launch(searches ? examine_kernel<true> : examine_kernel<false>,
                 ceil_div(scan.own_rows().size() * scan.row_words(), words),
                 examining_warps * warp_size, 0, scan, Marches(scan.in.extent), lists);
  Tally* const tally = device_.mailbox<Tally>();
  device_.launch(tally_kernel, 1, few_runs, 0, scan, lists, tally);
  device_.wait();
  const bool has_all = tally->runs <= std::min(few_runs, std::ssize(runs));
  return {tally->lone_peaks,
          tally->runs,
          {tally->first_runs, tally->first_runs + (has_all ? tally->runs : 0)}};
}

void CudaPeaks::apply(const PeakStep& step) {
  std::visit(
      [&]<class Step>(const Step& chosen) {
        if (chosen.count > 0)
          device_.launch(step_kernel<Step>, ceil_div(chosen.count, step_threads), step_threads, 0,
                         chosen);
      },
      step);
}

}  // namespace gpuimg::cuda
