#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "core/backend/sort_key.hpp"
#include "core/image/view.hpp"

namespace gpuimg {

// A candidate is a voxel above the threshold with no greater neighbour. They are kept as a bit for
// each voxel, in words that start anew with each row. Two candidates that touch are equal.
using Word = std::uint32_t;
inline constexpr int word_bits = 32;

inline constexpr float lowest_value = -std::numeric_limits<float>::infinity();

constexpr Word first_bits(Index count) {
  return count >= word_bits ? ~Word{0} : count > 0 ? (Word{1} << count) - 1 : 0;
}

// The bits of the word at `p` that lie in `box`.
constexpr Word bits_within(const Box& box, Offset p) {
  return box.y.holds(p.y) && box.z.holds(p.z)
             ? first_bits(box.x.end - p.x) & ~first_bits(box.x.begin - p.x)
             : 0;
}

// As voxel_at(), in 32 bits, which a GPU divides several times faster.
constexpr Offset place_of(std::uint32_t index, Extent extent) {
  const auto width = static_cast<std::uint32_t>(extent.x),
             height = static_cast<std::uint32_t>(extent.y);
  return {index % width, index / width % height, index / width / height};
}

// One block with its halo, of fewer than 2³² voxels. Values are multiplied by `sign` as they are
// read, so minima are maxima.
struct PeakScan {
  View<const float> in;
  Offset radius;
  float sign = 1;
  float threshold = lowest_value;
  Box own;    // Within `in`.
  Box inner;  // The own voxels that touch no other block's.
  Word* candidates = nullptr;
  Word* hints = nullptr;     // What a back end has learnt in marking, for its own use.
  View<float> block_maxima;  // Empty where no radius is above 1.
  std::array<int, 3> block_bits{};

  constexpr Index row_words() const { return ceil_div(in.extent.x, word_bits); }
  constexpr Word* words(Index y, Index z) const {
    return candidates + (z * in.extent.y + y) * row_words();
  }
  constexpr float at(Offset p) const { return sign * in.row(p.y, p.z)[p.x]; }
  constexpr bool has_neighbour(Offset p, int axis, int step) const {
    return step == 0 ||
           (radius[axis] > 0 && p[axis] + step >= 0 && p[axis] + step < in.extent[axis]);
  }
  constexpr std::uint32_t index_of(Offset p) const {
    return static_cast<std::uint32_t>((p.z * in.extent.y + p.y) * in.extent.x + p.x);
  }

  // From the first own row to the last, among all of in's.
  constexpr Range own_rows() const {
    return {own.z.begin * in.extent.y + own.y.begin, (own.z.end - 1) * in.extent.y + own.y.end};
  }
};

inline constexpr int run_index_shift = 32;

// Candidates side by side along x, which belong to a plateau or have an equal in their box.
struct Run {
  std::uint32_t first = 0;  // An index_of().
  std::uint32_t length = 0;
  bool is_spoilt = false;  // Its plateau has a greater voxel in a member's box.
  bool touches_smaller = false;

  constexpr SortKey key() const {
    return SortKey{first} << run_index_shift | length << 2 | (is_spoilt ? 2U : 0U) |
           (touches_smaller ? 1U : 0U);
  }
  static constexpr Run of(SortKey key) {
    return {high_half(key), low_half(key) >> 2, (key & 2) != 0, (key & 1) != 0};
  }
};

struct PeakSample {
  SortKey key;
  float value;
  std::array<float, 3> shift;  // To the top of a parabola along each axis.
};

// From a plateau's first voxel, given the sum of the members' distances from it.
constexpr float shift_to_middle(double distances, Index members) {
  return static_cast<float>(distances / real(members));
}

// The voxel's index_of() lies `bits_up` in the key.
GPUIMG_HOST_DEVICE inline PeakSample sample_at(const PeakScan& scan, SortKey key, int bits_up) {
  const Offset p = place_of(low_half(key >> bits_up), scan.in.extent);
  PeakSample sample{key, scan.at(p), {}};
  for (int axis = 0; axis < 3; ++axis) {
    if (!scan.has_neighbour(p, axis, -1) || !scan.has_neighbour(p, axis, 1)) continue;
    Offset before = p, after = p;
    --before[axis];
    ++after[axis];
    const double rise = double{sample.value} - scan.at(before);
    const double fall = double{sample.value} - scan.at(after);
    const double shift = (rise - fall) / (rise + fall) / 2;
    if (shift >= -0.5 && shift <= 0.5) sample.shift[axis] = static_cast<float>(shift);
  }
  return sample;
}

GPUIMG_HOST_DEVICE inline int lowest_bit(Word word) {
#ifdef __CUDA_ARCH__
  return __ffs(word) - 1;
#else
  return std::countr_zero(word);
#endif
}

GPUIMG_HOST_DEVICE inline int count_bits(Word word) {
#ifdef __CUDA_ARCH__
  return __popc(word);
#else
  return std::popcount(word);
#endif
}

// The lowest candidates of a word that lie side by side, and so are equal.
constexpr Word first_run(const PeakScan& scan, Word word) {
  const Word lowest = word & -word;
  return scan.radius.x == 0 ? lowest : word & ~(word + lowest);
}

// The candidates that have another on both sides along x.
constexpr Word inside_runs(const PeakScan& scan, Word word) {
  return scan.radius.x == 0 ? 0 : word & word << 1 & word >> 1;
}

// Whether the word at `p` and all voxels round it are candidates. Flat regions then cost no reads.
GPUIMG_HOST_DEVICE inline bool is_inside_plateau(const PeakScan& scan, Offset p, Word word) {
  const Word full = first_bits(scan.in.extent.x - p.x);
  if (word != full || scan.radius.x == 0 || scan.in.extent.x == 1) return false;
  for (int z = -1; z <= 1; ++z) {
    for (int y = -1; y <= 1; ++y) {
      if (!scan.has_neighbour(p, 1, y) || !scan.has_neighbour(p, 2, z)) continue;
      const Word* row = scan.words(p.y + y, p.z + z) + p.x / word_bits;
      if (row[0] != full || (p.x > 0 && row[-1] >> (word_bits - 1) == 0) ||
          (p.x + word_bits < scan.in.extent.x && (row[1] & 1) == 0)) {
        return false;
      }
    }
  }
  return true;
}

enum class Rival { none, maybe_equal, greater };

// What is known of one word's candidates, a bit for each. Within a run, one bit of touches_smaller
// or of spoilt stands for all.
struct Verdicts {
  Word has_equal = 0, touches_smaller = 0, spoilt = 0;
  // A greater voxel in the box of a plateau's member is also in that of a member on its rim.
  // If the nearest is inside a run, it has that voxel's x, and the one beside it can stand in.
  Word on_rim = 0;

  constexpr Word lone_peaks() const { return touches_smaller & ~has_equal & ~spoilt; }
  constexpr Word to_search(const PeakScan& scan) const {
    return scan.block_maxima.data != nullptr ? on_rim & ~spoilt : 0;
  }
  constexpr void note(int bit, Rival rival) {
    if (rival == Rival::greater) spoilt |= Word{1} << bit;
    if (rival == Rival::maybe_equal) has_equal |= Word{1} << bit;
  }
};

// Whether one of `neighbours` is no candidate. That has a bit for each of the 3×3×3 voxels round
// `p`, in file order.
GPUIMG_HOST_DEVICE inline bool lacks_candidate(const PeakScan& scan, Offset p, Word neighbours) {
  const Word* const home = scan.words(p.y, p.z) + p.x / word_bits;
  Word lacking = 0;
  GPUIMG_UNROLL
  for (int z = 0; z < 3; ++z) {
    if ((neighbours >> 9 * z & first_bits(9)) == 0) continue;
    GPUIMG_UNROLL
    for (int y = 0; y < 3; ++y) {
      const Index row = ((z - 1) * scan.in.extent.y + y - 1) * scan.row_words();
      // The word's own bits, with one of the word before below them and one of the next above.
      const auto wanted = std::uint64_t{neighbours >> (9 * z + 3 * y) & 7} << p.x % word_bits;
      if (const auto own = static_cast<Word>(wanted >> 1)) lacking |= own & ~home[row];
      if ((wanted & 1) != 0) lacking |= ~home[row - 1] >> (word_bits - 1);
      if (wanted >> (word_bits + 1) != 0) lacking |= ~home[row + 1] & 1;
    }
  }
  return lacking != 0;
}

GPUIMG_HOST_DEVICE inline Verdicts inspect_neighbours(const PeakScan& scan, Offset start,
                                                      Word word) {
  // The ends of a run and every third voxel between them together touch all its neighbours.
  constexpr Word every_third = 0x49249249;
  const Word skipped = inside_runs(scan, word) & ~every_third;
  Verdicts verdicts{.has_equal = skipped};
  for (word &= ~skipped; word != 0; word &= word - 1) {
    const Word bit = word & -word;
    const Offset p{start.x + lowest_bit(word), start.y, start.z};
    const float* centre = scan.in.row(p.y, p.z) + p.x;
    const float value = scan.sign * *centre;
    // A missing neighbour is read as a nearer one, so that no load waits for a test.
    constexpr Word x_before = 0x1249249, y_before = 0x01c0e07, z_before = 0x00001ff;
    Word present = first_bits(27) & ~(Word{1} << 13);
    const auto steps = [&](int axis, Index stride, Word before, int to_after) {
      const bool has_before = scan.has_neighbour(p, axis, -1),
                 has_after = scan.has_neighbour(p, axis, 1);
      present &= ~((has_before ? 0 : before) | (has_after ? 0 : before << to_after));
      return std::array<Index, 3>{has_before ? -stride : 0, 0, has_after ? stride : 0};
    };
    const auto xs = steps(0, 1, x_before, 2), ys = steps(1, scan.in.pitch, y_before, 6),
               zs = steps(2, scan.in.plane, z_before, 18);
    std::array<float, 27> others;
    GPUIMG_UNROLL
    for (int i = 0; i < 27; ++i) others[i] = centre[zs[i / 9] + ys[i / 3 % 3] + xs[i % 3]];
    Word equals = 0;
    bool has_smaller = false;
    GPUIMG_UNROLL
    for (int i = 0; i < 27; ++i) {
      has_smaller |= scan.sign * others[i] < value;
      equals |= others[i] == others[13] ? Word{1} << i : 0;
    }
    equals &= present;
    if (has_smaller) verdicts.touches_smaller |= bit;
    if (equals != present) verdicts.on_rim |= bit;
    if (equals != 0) verdicts.has_equal |= bit;
    if (equals != 0 && lacks_candidate(scan, p, equals)) verdicts.spoilt |= bit;
  }
  return verdicts;
}

template <class Emit>
GPUIMG_HOST_DEVICE void for_each_lone_peak(const PeakScan& scan, Offset start,
                                           const Verdicts& verdicts, Emit emit) {
  for (Word rest = verdicts.lone_peaks(); rest != 0; rest &= rest - 1) {
    const Offset p{start.x + lowest_bit(rest), start.y, start.z};
    emit(best_first_key(scan.at(p), scan.index_of(p)));
  }
}

template <class Emit>
GPUIMG_HOST_DEVICE void for_each_run(const PeakScan& scan, Offset start, const Verdicts& verdicts,
                                     Emit emit) {
  for (Word rest = verdicts.has_equal; rest != 0;) {
    const Word run = first_run(scan, rest);
    emit(Run{scan.index_of(start) + lowest_bit(run), static_cast<std::uint32_t>(count_bits(run)),
             (verdicts.spoilt & run) != 0, (verdicts.touches_smaller & run) != 0});
    rest &= ~run;
  }
}

// Small numbers, since they count from one voxel or block.
using Steps = std::array<int, 3>;

struct StepBox {
  Steps first, last;

  constexpr unsigned side(int axis) const { return last[axis] - first[axis] + 1; }
  constexpr unsigned count() const { return side(0) * side(1) * side(2); }
  constexpr Steps operator[](unsigned index) const {
    const unsigned row = index / side(0);
    return {first[0] + static_cast<int>(index % side(0)),
            first[1] + static_cast<int>(row % side(1)), first[2] + static_cast<int>(row / side(1))};
  }
};

constexpr bool is_zero(Steps steps) { return (steps[0] | steps[1] | steps[2]) == 0; }

// Searches the box of the candidate at `p`. Only a block that holds a greater voxel, and is partly
// outside the box, must be read. A team is one thread on the CPU, and a warp on the GPU.
template <class Team>
GPUIMG_HOST_DEVICE Rival find_rival(const PeakScan& scan, Offset p, bool has_equal, Team team) {
  const auto& bits = scan.block_bits;
  const float* const centre = scan.in.row(p.y, p.z) + p.x;
  const float* const home =
      scan.block_maxima.row(p.y >> bits[1], p.z >> bits[2]) + (p.x >> bits[0]);
  const float value = scan.sign * *centre;
  if (*home > value) return Rival::greater;
  StepBox box, blocks;
  Steps phase;
  GPUIMG_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    phase[axis] = static_cast<int>(p[axis] & ((1 << bits[axis]) - 1));
    box.first[axis] = -static_cast<int>(std::min(scan.radius[axis], p[axis]));
    box.last[axis] =
        static_cast<int>(std::min(scan.radius[axis], scan.in.extent[axis] - 1 - p[axis]));
    blocks.first[axis] = (box.first[axis] + phase[axis]) >> bits[axis];
    blocks.last[axis] = (box.last[axis] + phase[axis]) >> bits[axis];
  }
  const auto maximum = [&](Steps block) {
    return home[block[2] * scan.block_maxima.plane + block[1] * scan.block_maxima.pitch + block[0]];
  };
  const auto shared_part = [&](Steps block, bool& is_all) {
    StepBox part;
    is_all = true;
    GPUIMG_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const int first = (block[axis] << bits[axis]) - phase[axis],
                last = first + (1 << bits[axis]) - 1;
      part.first[axis] = std::max(first, box.first[axis]);
      part.last[axis] = std::min(last, box.last[axis]);
      is_all = is_all && part.first[axis] == first && part.last[axis] == last;
    }
    return part;
  };

  bool is_all = false;
  for (unsigned done = 0; done < blocks.count(); done += team.size) {
    const Steps block = blocks[std::min(done + team.rank(), blocks.count() - 1)];
    shared_part(block, is_all);
    if (team.ballot(is_all && maximum(block) > value) != 0) return Rival::greater;
  }
  for (unsigned done = 0; done < blocks.count(); done += team.size) {
    const unsigned mine = done + team.rank();
    const Steps block = blocks[std::min(mine, blocks.count() - 1)];
    const float top = mine < blocks.count() ? maximum(block) : lowest_value;
    has_equal = has_equal || team.ballot(top == value && !is_zero(block)) != 0;
    Word to_read = team.ballot(top > value || (top == value && is_zero(block) && !has_equal));
    for (; to_read != 0; to_read &= to_read - 1) {
      const StepBox part = shared_part(blocks[done + lowest_bit(to_read)], is_all);
      bool greater = false, equal = false;
      team.for_each(part, [&](Steps q) {
        const float other = scan.sign * centre[q[2] * scan.in.plane + q[1] * scan.in.pitch + q[0]];
        greater |= other > value;
        equal |= other == value && !is_zero(q);
      });
      if (team.ballot(greater) != 0) return Rival::greater;
      has_equal = has_equal || team.ballot(equal) != 0;
    }
  }
  return has_equal ? Rival::maybe_equal : Rival::none;
}

}  // namespace gpuimg
