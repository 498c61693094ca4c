#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <span>

#include "core/backend/atomics.hpp"

namespace gpuimg {

// The trials of RANSAC. Each follows from its number alone, and uses only arithmetic that both back
// ends round alike, so the best one is known by its number.

enum class TwoViewModel { none, fundamental, homography };

// The places of a match in the two pictures, centred and scaled to about 1.
struct alignas(16) PlacePair {
  float x, y, u, v;
};

template <class T>
using Nine = std::array<T, 9>;  // A 3 × 3 matrix, row by row.

// A squared error as a fraction, so that a test of it needs no division.
template <class T>
struct Residual {
  T above, below;
};

// Sampson's distance for a fundamental matrix, and the distance in the second picture for a
// homography.
template <TwoViewModel Model, class T>
GPUIMG_HOST_DEVICE Residual<T> residual(const Nine<T>& m, PlacePair p) {
  const T a = m[0] * p.x + m[1] * p.y + m[2], b = m[3] * p.x + m[4] * p.y + m[5],
          c = m[6] * p.x + m[7] * p.y + m[8];
  if constexpr (Model == TwoViewModel::homography) {
    const T across = a - c * p.u, down = b - c * p.v;
    return {across * across + down * down, c * c};
  } else {
    const T d = m[0] * p.u + m[3] * p.v + m[6], e = m[1] * p.u + m[4] * p.v + m[7];
    const T off = a * p.u + b * p.v + c;
    return {off * off, a * a + b * b + d * d + e * e};
  }
}

// The linear equations that a match sets the matrix's entries.
template <TwoViewModel Model, class T>
GPUIMG_HOST_DEVICE auto equations(PlacePair p) {
  const T x = p.x, y = p.y, u = p.u, v = p.v;
  if constexpr (Model == TwoViewModel::homography) {
    return std::array<Nine<T>, 2>{
        {{x, y, 1, 0, 0, 0, -u * x, -u * y, -u}, {0, 0, 0, x, y, 1, -v * x, -v * y, -v}}};
  } else {
    return std::array<Nine<T>, 1>{{{u * x, u * y, u, v * x, v * y, v, x, y, 1}}};
  }
}

constexpr int sample_size(TwoViewModel model) { return model == TwoViewModel::homography ? 4 : 7; }

// SplitMix64, scaled to a number below `count`.
constexpr int random_below(std::uint64_t& state, int count) {
  std::uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return static_cast<int>((bits >> 32) * static_cast<std::uint64_t>(count) >> 32);
}

// The matrices that fit one minimal sample: a homography, or up to three fundamental ones.
template <TwoViewModel Model>
class Hypothesis {
 public:
  // The matches come surest first, and are no fewer than a sample.
  GPUIMG_HOST_DEVICE Hypothesis(std::span<const PlacePair> matches, std::uint32_t number) {
    // Every second trial keeps to the surer half or quarter, where more are true.
    const int all = static_cast<int>(matches.size()), surer = all >> (number % 4 / 2 + 1);
    const int pool = number % 2 == 1 && surer >= 16 ? surer : all;
    std::uint64_t state = std::uint64_t{number} << 32;
    std::array<int, size> picked{};
    GPUIMG_UNROLL
    for (int i = 0; i < size; ++i) {
      for (bool is_new = false; !is_new;) {
        picked[i] = random_below(state, pool);
        is_new = true;
        GPUIMG_UNROLL
        for (int j = 0; j < i; ++j) is_new &= picked[j] != picked[i];
      }
      const auto own = equations<Model, float>(matches[picked[i]]);
      GPUIMG_UNROLL
      for (int j = 0; j < each; ++j) extend_basis(each * i + j, own[j]);
    }
    // What is left of any vectors lies in the equations' null space.
    extend_basis(each * size, {0.83F, -0.31F, 0.47F, 0.23F, 0.71F, -0.59F, -0.37F, 0.41F, 0.67F});
    if constexpr (Model == TwoViewModel::fundamental) {
      extend_basis(8, {-0.29F, 0.79F, 0.43F, -0.61F, 0.19F, 0.73F, 0.53F, -0.89F, 0.13F});
      find_singular_mixes();
    }
  }

  GPUIMG_HOST_DEVICE int count() const { return count_; }
  GPUIMG_HOST_DEVICE Nine<float> matrix(int i) const {
    if constexpr (Model == TwoViewModel::homography) return basis_[8];
    return mix(i == 0 ? mixes_[0] : i == 1 ? mixes_[1] : mixes_[2]);
  }

 private:
  static constexpr int size = sample_size(Model), each = Model == TwoViewModel::homography ? 2 : 1;
  using Mix = std::array<float, 2>;

  GPUIMG_HOST_DEVICE static float dot(const Nine<float>& a, const Nine<float>& b) {
    float sum = 0;
    GPUIMG_UNROLL
    for (int k = 0; k < 9; ++k) sum += a[k] * b[k];
    return sum;
  }

  // Gram and Schmidt's step. An equation that says nothing new, as between copies of one photo,
  // becomes 0.
  GPUIMG_HOST_DEVICE void extend_basis(int place, Nine<float> row) {
    GPUIMG_UNROLL
    for (int i = 0; i < place; ++i) {
      const float along = dot(row, basis_[i]);
      GPUIMG_UNROLL
      for (int k = 0; k < 9; ++k) row[k] -= along * basis_[i][k];
    }
    const float squares = dot(row, row), scale = squares > 1e-10F ? 1 / sqrtf(squares) : 0;
    GPUIMG_UNROLL
    for (int k = 0; k < 9; ++k) basis_[place][k] = row[k] * scale;
  }

  GPUIMG_HOST_DEVICE Nine<float> mix(Mix shares) const {
    Nine<float> sum{};
    GPUIMG_UNROLL
    for (int k = 0; k < 9; ++k) sum[k] = shares[0] * basis_[7][k] + shares[1] * basis_[8][k];
    return sum;
  }

  GPUIMG_HOST_DEVICE float determinant(Mix shares) const {
    const Nine<float> m = mix(shares);
    return m[0] * (m[4] * m[8] - m[5] * m[7]) - m[1] * (m[3] * m[8] - m[5] * m[6]) +
           m[2] * (m[3] * m[7] - m[4] * m[6]);
  }

  // A fundamental matrix has no determinant, which is a cubic in the two shares. Turning both
  // shares over changes its sign, so with one of them at 1 it has a root where the other is within
  // ±1.
  GPUIMG_HOST_DEVICE void find_singular_mixes() {
    const bool swaps = (determinant({1, 1}) > 0) == (determinant({1, -1}) > 0);
    const auto shares = [swaps](float fixed, float free) {
      return swaps ? Mix{free, fixed} : Mix{fixed, free};
    };
    const float up = determinant(shares(1, 1)), down = determinant(shares(1, -1));
    const float c0 = determinant(shares(1, 0)), c3 = determinant(shares(0, 1));
    const float c2 = (up + down) / 2 - c0, c1 = (up - down) / 2 - c3;
    float root = 0, step = 0.5F;
    for (int halving = 0; halving < 22; ++halving, step /= 2)
      root += (((c3 * root + c2) * root + c1) * root + c0 > 0) == (up > 0) ? -step : step;
    mixes_[0] = shares(1, root);
    const float b = c2 + c3 * root, c = c1 + b * root, discriminant = b * b - 4 * c3 * c;
    if (!(discriminant > 0)) return;
    const float q = -(b + copysignf(sqrtf(discriminant), b)) / 2;
    mixes_[1] = shares(c3, q);
    mixes_[2] = shares(q, c);
    count_ = 3;
  }

  std::array<Nine<float>, 9> basis_{};
  std::array<Mix, 3> mixes_{};
  int count_ = 1;
};

// The best trial so far as one number, so that the greatest is the first with most inliers.
struct BestTrial {
  using Bits = unsigned long long;  // As CUDA's atomics spell it.
  Bits bits = 0;

  static constexpr BestTrial of(int inliers, std::uint32_t number, int matrix) {
    return {Bits{static_cast<std::uint32_t>(inliers)} << 32 | ~(4 * number + matrix)};
  }
  constexpr int inliers() const { return static_cast<int>(bits >> 32); }
  constexpr std::uint32_t number() const { return ~static_cast<std::uint32_t>(bits) / 4; }
  constexpr int matrix() const { return static_cast<int>(~bits % 4); }
};

// Some trials on one pair of pictures. What it points to lies in the back end's memory.
struct Trials {
  // Trials are dealt to so many groups, and each keeps its best, so that there are runners-up.
  static constexpr int groups = 16;

  std::span<const PlacePair> matches;
  float limit = 0;  // On an inlier's squared error.
  Range numbers;
  int to_beat = 0;            // The inliers of earlier trials.
  BestTrial* best = nullptr;  // For each of the `groups`.

  template <TwoViewModel Model>
  GPUIMG_HOST_DEVICE void run(std::uint32_t number) const {
    const Hypothesis<Model> hypothesis(matches, number);
    const int count = static_cast<int>(matches.size()), first_few = count < 64 ? count : 64;
    for (int i = 0; i < hypothesis.count(); ++i) {
      const Nine<float> matrix = hypothesis.matrix(i);
      const auto inliers_among = [&](int begin, int end) {
        int inliers = 0;
        for (int match = begin; match < end; ++match) {
          const Residual<float> error = residual<Model>(matrix, matches[match]);
          inliers += error.above < limit * error.below ? 1 : 0;
        }
        return inliers;
      };
      // Most trials are far off, which the surest matches show.
      const int early = inliers_among(0, first_few);
      if (Index{2} * early * count < Index{to_beat} * first_few) continue;
      raise_to(&best[number / 4 % groups].bits,
               BestTrial::of(early + inliers_among(first_few, count), number, i).bits);
    }
  }
};

}  // namespace gpuimg
