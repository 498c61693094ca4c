#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <limits>
#include <type_traits>

#include "core/backend/sort_key.hpp"
#include "core/ops/rank/primitives.hpp"

namespace gpuimg {

// Two ways to the median of a box. A sorting network has no branch and stays in registers, and the
// compiler drops the comparisons that the middle does not depend on. T is a float or a vector.

template <class T>
GPUIMG_INLINE T lesser(T a, T b) {
#ifdef __CUDA_ARCH__
  return fminf(a, b);
#else
  return a < b ? a : b;
#endif
}

template <class T>
GPUIMG_INLINE T greater(T a, T b) {
#ifdef __CUDA_ARCH__
  return fmaxf(a, b);
#else
  return a > b ? a : b;
#endif
}

template <std::size_t First, std::size_t Step, std::size_t Count, class T, std::size_t N>
GPUIMG_INLINE std::array<T, Count> picked(const std::array<T, N>& values) {
  std::array<T, Count> part{};
  if constexpr (Count > 0) {
    GPUIMG_UNROLL
    for (std::size_t i = 0; i < Count; ++i) part[i] = values[First + i * Step];
  }
  return part;
}

// Batcher's odd-even merge of two sorted lists.
template <class T, std::size_t M, std::size_t N>
GPUIMG_INLINE std::array<T, M + N> merged(const std::array<T, M>& a, const std::array<T, N>& b) {
  if constexpr (M == 0) {
    return b;
  } else if constexpr (N == 0) {
    return a;
  } else if constexpr (M + N == 2) {
    return {lesser(a[0], b[0]), greater(a[0], b[0])};
  } else {
    constexpr std::size_t odds = M / 2 + N / 2, evens = M + N - odds;
    const auto even = merged(picked<0, 2, M - M / 2>(a), picked<0, 2, N - N / 2>(b));
    const auto odd = merged(picked<1, 2, M / 2>(a), picked<1, 2, N / 2>(b));
    std::array<T, M + N> all{even[0]};
    all[M + N - 1] = evens == odds ? odd[odds - 1] : even[evens - 1];
    GPUIMG_UNROLL
    for (std::size_t i = 0; i < (M + N - 1) / 2; ++i) {
      all[2 * i + 1] = lesser(odd[i], even[i + 1]);
      all[2 * i + 2] = greater(odd[i], even[i + 1]);
    }
    return all;
  }
}

template <class T, std::size_t N>
GPUIMG_INLINE std::array<T, N> sorted(const std::array<T, N>& values) {
  if constexpr (N == 1) {
    return values;
  } else {
    return merged(sorted(picked<0, 1, N / 2>(values)), sorted(picked<N / 2, 1, N - N / 2>(values)));
  }
}

// The medians of Medians::tile boxes that follow each other along y. They share sorted *sections*:
// the values of a box at one y.
template <int Radius, int RadiusZ>
struct MedianNetwork {
  static constexpr int side = 2 * Radius + 1, size = side * (2 * RadiusZ + 1);

  // `sum` comes out as NaN if a box holds any, and the medians are then of no use.
  template <class T, class Load>
  static GPUIMG_INLINE std::array<T, Medians::tile> run(const Load& load, T& sum) {
    std::array<std::array<T, size>, 2 * Radius + Medians::tile> sections;
    GPUIMG_UNROLL
    for (int y = 0; y < 2 * Radius + Medians::tile; ++y) {
      GPUIMG_UNROLL
      for (int i = 0; i < size; ++i) sum += sections[y][i] = load(i % side, y, i / side);
      sections[y] = sorted(sections[y]);
    }
    const auto upper = merged_pairs<1, Radius>(sections), lower = merged_pairs<3, Radius>(sections);
    return {middle(upper, sections[0]), middle(upper, sections[side]), middle(lower, sections[2]),
            middle(lower, sections[side + 2])};
  }

 private:
  template <int First, int Pairs, class Sections>
  static GPUIMG_INLINE auto merged_pairs(const Sections& sections) {
    const auto pair = merged(sections[First], sections[First + 1]);
    if constexpr (Pairs == 1) {
      return pair;
    } else {
      return merged(pair, merged_pairs<First + 2, Pairs - 1>(sections));
    }
  }

  // Of two sorted lists together: the least of the ways to take the lower half from both.
  template <class T, std::size_t N>
  static GPUIMG_INLINE T middle(const std::array<T, N>& shared, const std::array<T, size>& own) {
    constexpr int rank = side * size / 2;
    T least = shared[rank];
    GPUIMG_UNROLL
    for (int i = 0; i < size; ++i) least = lesser(least, greater(own[i], shared[rank - 1 - i]));
    return least;
  }
};

// Calls `visit` with the network for this box, if there is one.
template <class Visit>
bool with_median_network(Offset radius, const Visit& visit) {
  const auto offer = [&]<int R, int Z>(MedianNetwork<R, Z> network) {
    if (radius == Offset{R, R, Z}) visit(network);
    return radius == Offset{R, R, Z};
  };
  return offer(MedianNetwork<1, 0>{}) || offer(MedianNetwork<2, 0>{}) ||
         offer(MedianNetwork<3, 0>{}) || offer(MedianNetwork<1, 1>{});
}

// For any box, by counting the values below a guess. It leaves NaN out, and of an even number takes
// the upper middle.
GPUIMG_HOST_DEVICE inline float counted_median(const Medians& job, const float* corner,
                                               float guess) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const auto order = [](float value) {
    return descending_bits(std::bit_cast<std::uint32_t>(value));
  };
  float low = -infinity, high = infinity;
  if (std::isnan(guess)) guess = 0;
  for (int tries = 0;; ++tries) {
    int below = 0, above = 0, equal = 0;
    float next_below = -infinity, next_above = infinity, least = infinity, most = -infinity;
    for (Index z = 0; z <= 2 * job.radius.z; ++z) {
      for (Index y = 0; y <= 2 * job.radius.y; ++y) {
        const float* row = corner + z * job.in.plane + y * job.in.pitch;
        for (int x = 0; x <= 2 * static_cast<int>(job.radius.x); ++x) {
          const float value = row[x];
          below += value < guess ? 1 : 0;
          above += value > guess ? 1 : 0;
          equal += value == guess ? 1 : 0;
          next_below = greater(value < guess ? value : -infinity, next_below);
          next_above = lesser(value > guess ? value : infinity, next_above);
          least = lesser(value, least);
          most = greater(value, most);
        }
      }
    }
    const int count = below + equal + above, rank = count / 2;
    if (count == 0) return std::numeric_limits<float>::quiet_NaN();
    // How many places the median lies beyond the guess.
    const int excess = rank < below ? rank - below : std::max(rank + 1 - below - equal, 0);
    if (std::abs(excess) <= 1)
      return (excess < 0 ? next_below : excess > 0 ? next_above : guess) + 0.0F;
    high = excess < 0 ? next_below : lesser(high, most);
    low = excess > 0 ? next_above : greater(low, least);
    if (low == high) return low;
    // A neighbour's median is nearly right. Else halve the range, and at last that of the bits.
    guess = tries < 2 ? (excess < 0 ? high : low) : low / 2 + high / 2;
    if (tries > 12 || std::isnan(guess))
      guess = std::bit_cast<float>(descending_bits(order(high) + (order(low) - order(high)) / 2));
  }
}

// A run of outputs along y, each of which starts from the median before it.
GPUIMG_HOST_DEVICE inline void count_medians(const Medians& job, Index x, Range rows, Index z) {
  float median = job.corner(
      x, rows.begin, z)[job.radius.z * job.in.plane + job.radius.y * job.in.pitch + job.radius.x];
  for (Index y = rows.begin; y < std::min(rows.end, job.out.extent.y); ++y)
    job.out.row(y, z)[x] = median = counted_median(job, job.corner(x, y, z), median);
}

}  // namespace gpuimg
