#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "core/ops/peaks/peak_scan.hpp"
#include "core/ops/votes/ballot.hpp"

namespace gpuimg {

// The steps from candidates to peaks. Each is called with every index below its `count`, in any
// order and on many threads.

// Unmarks the candidates that the coarse maxima next to them rule out, which in noise are most. A
// plateau that loses a member is then spoilt by touching an equal voxel that is no candidate. Other
// blocks could not know of that, so only inner voxels are unmarked.
struct DropOutshone {
  PeakScan scan;
  Index count = 0;  // Words.

  GPUIMG_HOST_DEVICE void operator()(Index i) const {
    const Word word = scan.candidates[i];
    if (word == 0 || word == ~Word{0}) return;  // A flat region costs nothing later on.
    Offset start = place_of(static_cast<std::uint32_t>(i), {scan.row_words(), scan.in.extent.y});
    start.x *= word_bits;
    Word dropped = 0;
    // The ends of a run are enough to try, since one lost member spoils all.
    const Word tried = word & ~inside_runs(scan, word) & bits_within(scan.inner, start);
    for (Word rest = tried; rest != 0; rest &= rest - 1) {
      if (is_outshone({start.x + lowest_bit(rest), start.y, start.z})) dropped |= rest & -rest;
    }
    if (dropped != 0) scan.candidates[i] = word & ~dropped;
  }

  GPUIMG_HOST_DEVICE bool is_outshone(Offset p) const {
    const View<float>& maxima = scan.block_maxima;
    const float* home = maxima.row(p.y >> scan.block_bits[1], p.z >> scan.block_bits[2]) +
                        (p.x >> scan.block_bits[0]);
    // A neighbour that does not lie wholly in the box is read as a nearer one.
    const auto steps = [&](int axis, Index stride) {
      const Index side = Index{1} << scan.block_bits[axis], phase = p[axis] & (side - 1),
                  block = p[axis] >> scan.block_bits[axis];
      const bool has_before = block > 0 && phase + side <= scan.radius[axis];
      const bool has_after =
          block + 1 < maxima.extent[axis] && 2 * side - 1 - phase <= scan.radius[axis];
      return std::array<Index, 3>{has_before ? -stride : 0, 0, has_after ? stride : 0};
    };
    const auto xs = steps(0, 1), ys = steps(1, maxima.pitch), zs = steps(2, maxima.plane);
    const float value = scan.at(p);
    GPUIMG_UNROLL
    for (int z = 0; z < 3; ++z) {
      bool is_greater = false;
      GPUIMG_UNROLL
      for (int i = 0; i < 9; ++i) is_greater |= home[zs[z] + ys[i / 3] + xs[i % 3]] > value;
      if (is_greater) return true;
    }
    return false;
  }
};

struct SampleKeys {
  PeakScan scan;
  const SortKey* keys = nullptr;
  int shift = 0;  // A voxel's index lies so many bits up in its key.
  PeakSample* out = nullptr;
  Index count = 0;

  GPUIMG_HOST_DEVICE void operator()(Index i) const { out[i] = sample_at(scan, keys[i], shift); }
};

// How many of the first `end` sorted keys are below `key`. It is quick where most are.
constexpr Index count_below(const SortKey* keys, Index end, SortKey key) {
  Index step = 1;
  for (; step <= end && keys[end - step] >= key; step *= 2) end -= step;
  for (step /= 2; step > 0; step /= 2) {
    if (step <= end && keys[end - step] >= key) end -= step;
  }
  return end;
}

// The first in a range of sorted keys that is not below `key`. It is quick where that comes early.
constexpr Index skip_below(const SortKey* keys, Range range, SortKey key) {
  Index step = 1;
  for (; step <= range.size() && keys[range.begin + step - 1] < key; step *= 2) range.begin += step;
  for (step /= 2; step > 0; step /= 2) {
    if (step <= range.size() && keys[range.begin + step - 1] < key) range.begin += step;
  }
  return range.begin;
}

// A block's sorted runs as a forest, with a tree for each plateau. A parent comes before its child,
// so a root is its plateau's first run, whatever the order of the threads.
struct RunForest {
  using Sum = unsigned long long;
  enum Flag : std::uint32_t {
    touches_smaller = 1,
    is_spoilt = 2,
    is_open = 4
  };  // The last may go on in another block.

  const SortKey* runs = nullptr;
  std::uint32_t* parents = nullptr;
  std::uint32_t* flags = nullptr;
  std::array<Sum, 4>* sums = nullptr;  // Of a tree's x, y and z, and its count. Null if not wanted.

  GPUIMG_HOST_DEVICE std::uint32_t root_of(std::uint32_t run) const {
    for (std::uint32_t parent = load_shared(parents + run); parent != run;) {
      const std::uint32_t further = load_shared(parents + parent);
      if (further != parent) lower_to(parents + run, further);
      run = parent;
      parent = further;
    }
    return run;
  }

  GPUIMG_HOST_DEVICE void join(std::uint32_t a, std::uint32_t b) const {
    for (a = root_of(a), b = root_of(b); a != b;) {
      const std::uint32_t later = std::max(a, b);
      b = std::min(a, b);
      // Where another thread has given it a parent meanwhile, that one is joined instead.
      a = lower_to(parents + later, b);
      if (a == later) return;
    }
  }
};

struct PlantRuns {
  RunForest forest;
  Extent extent;
  Box inner;
  Index count = 0;

  GPUIMG_HOST_DEVICE void operator()(Index i) const {
    const Run run = Run::of(forest.runs[i]);
    const Offset p = place_of(run.first, extent);
    const bool is_inner = inner.holds(p) && p.x + run.length <= inner.x.end;
    forest.parents[i] = static_cast<std::uint32_t>(i);
    forest.flags[i] = (run.touches_smaller ? RunForest::touches_smaller : 0U) |
                      (run.is_spoilt ? RunForest::is_spoilt : 0U) |
                      (is_inner ? 0U : RunForest::is_open);
    if (forest.sums != nullptr) forest.sums[i] = {};
  }
};

struct JoinRuns {
  RunForest forest;
  Extent extent;
  Offset radius;
  Index count = 0;

  GPUIMG_HOST_DEVICE void operator()(Index i) const {
    const Run run = Run::of(forest.runs[i]);
    const Offset p = place_of(run.first, extent);
    const Index corner = std::min<Index>(radius.x, 1);
    Index end = i;
    // Its own row, the one above, and three in the plane before: backwards in file order.
    for (int turn = 0; turn < (radius.z > 0 && p.z > 0 ? 5 : 2); ++turn) {
      const Index y = p.y + (turn < 2 ? -turn : 3 - turn), z = p.z - (turn < 2 ? 0 : 1);
      if (y < 0 || y >= extent.y || (y != p.y && radius.y == 0)) continue;
      const Index row = (z * extent.y + y) * extent.x;
      const Index from = row + std::max<Index>(p.x - corner, 0),
                  to = row + std::min(p.x + run.length + corner, extent.x);
      end = count_below(forest.runs, end, static_cast<SortKey>(to) << run_index_shift);
      for (; end > 0; --end) {
        const Run other = Run::of(forest.runs[end - 1]);
        if (Index{other.first} + other.length <= from) break;
        forest.join(static_cast<std::uint32_t>(i), static_cast<std::uint32_t>(end - 1));
      }
    }
  }
};

struct GatherAtRoots {
  RunForest forest;
  Extent extent;
  Index count = 0;

  GPUIMG_HOST_DEVICE void operator()(Index i) const {
    const std::uint32_t root = forest.root_of(static_cast<std::uint32_t>(i));
    if (root != i) {
      lower_to(forest.parents + i, root);
      set_bits(forest.flags + root, forest.flags[i]);
    }
    if (forest.sums == nullptr) return;
    const Run run = Run::of(forest.runs[i]);
    const Offset p = place_of(run.first, extent);
    const Index length = run.length;
    const std::array sums{length * p.x + length * (length - 1) / 2, length * p.y, length * p.z,
                          length};
    for (int k = 0; k < 4; ++k) add_to(&forest.sums[root][k], static_cast<RunForest::Sum>(sums[k]));
  }
};

struct PlateauCounts {
  std::uint32_t peaks = 0, open_runs = 0;
};

// From the front of `out`: the closed plateaus that are peaks, by their first voxel and first run.
// From its back: the runs of the open ones.
struct ListPlateaus {
  RunForest forest;
  SortKey* out = nullptr;
  PlateauCounts* counts = nullptr;
  Index count = 0;

  GPUIMG_HOST_DEVICE void operator()(Index i) const {
    const std::uint32_t root = forest.parents[i], flags = forest.flags[root];
    if ((flags & RunForest::is_open) != 0) {
      out[count - 1 - add_to(&counts->open_runs, 1U)] = forest.runs[i];
    } else if (root == i && flags == RunForest::touches_smaller) {
      out[add_to(&counts->peaks, 1U)] =
          SortKey{high_half(forest.runs[i])} << run_index_shift | root;
    }
  }
};

// Puts the samples of those peaks at their plateaus' middles.
struct CentrePlateaus {
  RunForest forest;
  Extent extent;
  PeakSample* samples = nullptr;
  Index count = 0;

  GPUIMG_HOST_DEVICE void operator()(Index i) const {
    const auto& sums = forest.sums[low_half(samples[i].key)];
    const Offset first = place_of(high_half(samples[i].key), extent);
    const auto members = static_cast<Index>(sums[3]);
    for (int axis = 0; axis < 3 && members > 1; ++axis) {
      samples[i].shift[axis] =
          shift_to_middle(real(static_cast<Index>(sums[axis]) - members * first[axis]), members);
    }
  }
};

enum class Fate : std::uint8_t { undecided, kept, dropped };

// Of peaks in each other's box, which are equal, keeps the first. A peak may have to wait for the
// fate of an earlier one, so this is repeated until none does. In order, once is enough.
struct ThinPeaks {
  const SortKey* keys = nullptr;  // Sorted.
  int shift = 0;                  // As in SampleKeys.
  Extent extent;
  Offset radius;
  Fate* fates = nullptr;
  // The peak that each undecided one waits for. Crowded peaks take hundreds of rounds, and each
  // round goes on from there.
  std::uint32_t* awaited = nullptr;
  bool is_first_round = true;
  std::uint32_t* has_waited = nullptr;  // Null if not wanted.
  Index count = 0;

  GPUIMG_HOST_DEVICE void operator()(Index i) const {
    if (fates[i] != Fate::undecided) return;
    Index rival = is_first_round ? first_in_box(i) : awaited[i];
    const Fate fate = judge(i, rival);
    store_shared(fates + i, fate);
    if (fate != Fate::undecided) return;
    awaited[i] = static_cast<std::uint32_t>(rival);
    if (has_waited != nullptr) raise_to(has_waited, 1U);
  }

  constexpr Index voxel(Index i) const { return static_cast<Index>(keys[i] >> shift); }
  constexpr SortKey key_at(Offset p) const {
    return static_cast<SortKey>((p.z * extent.y + p.y) * extent.x + p.x) << shift;
  }
  constexpr Box box_of(Index i) const {
    return with_halo(Box::whole({}).moved_by(voxel_at(voxel(i), extent)), radius, extent);
  }

  // The first peak at or after the corner of this one's box.
  constexpr Index first_in_box(Index i) const {
    const Box box = box_of(i);
    return count_below(keys, i, key_at({box.x.begin, box.y.begin, box.z.begin}));
  }

  // Moves `rival` on to the first peak in the box that was not dropped, which decides.
  GPUIMG_HOST_DEVICE Fate judge(Index i, Index& rival) const {
    const Box box = box_of(i);
    while (rival < i) {
      Offset p = voxel_at(voxel(rival), extent);
      if (box.holds(p)) {
        const Fate other = load_shared(fates + rival);
        if (other != Fate::dropped) return other == Fate::kept ? Fate::dropped : other;
        ++rival;
        continue;
      }
      // On to the next row of the box.
      p.y = std::max(p.y + (p.x < box.x.begin ? 0 : 1), box.y.begin);
      if (p.y >= box.y.end) p = {0, box.y.begin, p.z + 1};
      rival = skip_below(keys, {rival + 1, i}, key_at({box.x.begin, p.y, p.z}));
    }
    return Fate::kept;
  }
};

// Adds the plateaus' peaks that were not dropped to a list of best_first_key().
struct AppendPlateaus {
  PeakScan scan;
  const SortKey* peaks = nullptr;
  const Fate* fates = nullptr;  // Null keeps all.
  SortKey* out = nullptr;
  std::uint32_t* appended = nullptr;
  Index count = 0;

  GPUIMG_HOST_DEVICE void operator()(Index i) const {
    if (fates != nullptr && fates[i] == Fate::dropped) return;
    const std::uint32_t first = high_half(peaks[i]);
    out[add_to(appended, 1U)] = best_first_key(scan.at(place_of(first, scan.in.extent)), first);
  }
};

// For frames that were searched as one volume: moves each key's frame to its top bits, so that the
// frames sort apart, or moves it back.
struct MoveFrameInKeys {
  SortKey* keys = nullptr;
  std::uint32_t frame_voxels = 1;
  int frame_bits = 1;
  bool is_back = false;
  Index count = 0;

  GPUIMG_HOST_DEVICE void operator()(Index i) const {
    const SortKey key = keys[i];
    const int index_bits = 32 - frame_bits;
    if (is_back) {
      const SortKey index =
          (key >> (64 - frame_bits)) * frame_voxels + key % (SortKey{1} << index_bits);
      keys[i] = SortKey{low_half(key >> index_bits)} << 32 | index;
    } else {
      keys[i] = SortKey{low_half(key) / frame_voxels} << (64 - frame_bits) |
                SortKey{high_half(key)} << index_bits | low_half(key) % frame_voxels;
    }
  }
};

using PeakStep =
    std::variant<DropOutshone, SampleKeys, PlantRuns, JoinRuns, GatherAtRoots, ListPlateaus,
                 CentrePlateaus, ThinPeaks, AppendPlateaus, MoveFrameInKeys>;

// Up to this many are quicker joined on the host, and one GPU block can sample them.
inline constexpr Index few_runs = 512;

struct PeakCounts {
  Index lone_peaks = 0, runs = 0;
  // Of all runs or none: a back end that is slow to ask again brings up to few_runs along.
  std::vector<PeakSample> run_samples;
};

// All spans and pointers are in the back end's memory.
class PeakPrimitives {
 public:
  virtual ~PeakPrimitives() = default;

  // It may set scan.hints, and then returns their memory.
  virtual Buffer mark_candidates(PeakScan& scan) = 0;
  virtual void take_block_maxima(const PeakScan& scan) = 0;
  // Lists, in any order, the own peaks that have no equal nearby (by best_first_key) and
  // their runs. It counts what does not fit, too.
  virtual PeakCounts examine(const PeakScan& scan, std::span<SortKey> lone_peaks,
                             std::span<SortKey> runs) = 0;
  virtual void apply(const PeakStep& step) = 0;
};

}  // namespace gpuimg
