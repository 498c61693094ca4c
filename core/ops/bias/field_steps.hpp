#pragma once

#include <array>
#include <limits>

#include "core/image/view.hpp"

namespace gpuimg {

// eˣ for |x| ≤ 16, to 2e-6 near 0. It vectorises, and is the same on every chip.
constexpr float small_exp(float x) {
  const float t = x / 32;
  float value =
      1 + t * (1 + t * (1 / 2.0F +
                        t * (1 / 6.0F + t * (1 / 24.0F + t * (1 / 120.0F + t * (1 / 720.0F))))));
  for (int i = 0; i < 5; ++i) value *= value;
  return value;
}

GPUIMG_HOST_DEVICE inline float within(float value, float low, float high) {
#ifdef __CUDA_ARCH__
  return fminf(fmaxf(value, low), high);
#else
  const float raised = value > low ? value : low;  // std::fmax would not vectorise.
  return raised < high ? raised : high;
#endif
}

// Σ terms[i, j, k] uⁱ vʲ wᵏ, where (u, v, w) is an affine map of the voxel, held within ±bound.
struct Polynomial {
  const float* terms = nullptr;  // (degree + 1)³, with k fastest.
  int degree = 0;
  std::array<std::array<float, 3>, 3> steps{};
  std::array<float, 3> origin{};
  float bound = std::numeric_limits<float>::max();
  // Where v and w do not change along x: each row's coefficients of uⁱ. Otherwise empty.
  View<float> rows;

  GPUIMG_HOST_DEVICE float coordinate(int axis, float x, float y, float z) const {
    return within(origin[axis] + x * steps[0][axis] + y * steps[1][axis] + z * steps[2][axis],
                  -bound, bound);
  }
  constexpr float coefficient(int i, float v, float w) const {
    float outer = 0;
    for (int j = degree - i; j >= 0; --j) {
      const int first = (i * (degree + 1) + j) * (degree + 1);
      float inner = 0;
      for (int k = degree - i - j; k >= 0; --k) inner = inner * w + terms[first + k];
      outer = outer * v + inner;
    }
    return outer;
  }

  // At four voxels from x on. They count within the block that starts at `corner`.
  GPUIMG_HOST_DEVICE std::array<float, 4> at_four(Index x, Index y, Index z, Offset corner) const {
    const auto at_x = static_cast<float>(x + corner.x), at_y = static_cast<float>(y + corner.y),
               at_z = static_cast<float>(z + corner.z);
    std::array<float, 4> u{}, sum{};
    for (int n = 0; n < 4; ++n) u[n] = coordinate(0, at_x + static_cast<float>(n), at_y, at_z);
    if (rows.data != nullptr) {
      const float* row = rows.row(y, z);
      for (int i = degree; i >= 0; --i) {
        for (int n = 0; n < 4; ++n) sum[n] = sum[n] * u[n] + row[i];
      }
      return sum;
    }
    for (int i = degree; i >= 0; --i) {
      GPUIMG_UNROLL
      for (int n = 0; n < 4; ++n) {
        const float along = at_x + static_cast<float>(n);
        sum[n] = sum[n] * u[n] +
                 coefficient(i, coordinate(1, along, at_y, at_z), coordinate(2, along, at_y, at_z));
      }
    }
    return sum;
  }
};

struct TakeRowCoefficients {
  Polynomial polynomial;
  Offset corner;

  constexpr Extent extent() const {
    return {polynomial.rows.extent.y, polynomial.degree + 1, polynomial.rows.extent.z};
  }
  GPUIMG_HOST_DEVICE void operator()(Index y, Index power, Index z) const {
    const auto at_y = static_cast<float>(y + corner.y), at_z = static_cast<float>(z + corner.z);
    const float v = polynomial.coordinate(1, 0, at_y, at_z),
                w = polynomial.coordinate(2, 0, at_y, at_z);
    polynomial.rows.row(y, z)[power] = polynomial.coefficient(static_cast<int>(power), v, w);
  }
};

enum class FieldProduct { corrected, field, polynomial };

// corrected = in × factor + shift, and field = 1 / factor.
struct ApplyField {
  struct alignas(16) Four {
    std::array<float, 4> at;
  };

  Polynomial factor, shift;   // With no terms, there is no shift.
  bool is_logarithm = false;  // `factor` is that of the field.
  float low = 0, high = 0;    // Bounds on the factor.
  FieldProduct product = FieldProduct::corrected;
  Offset corner;
  View<const float> in;
  View<float> out;

  constexpr Extent extent() const {
    return {ceil_div(out.extent.x, 4), out.extent.y, out.extent.z};
  }
  GPUIMG_HOST_DEVICE void operator()(Index quad, Index y, Index z) const {
    Four result{};
    if (product == FieldProduct::corrected)
      result = reinterpret_cast<const Four*>(in.row(y, z))[quad];
    std::array<float, 4> values = factor.at_four(4 * quad, y, z, corner);
    if (product != FieldProduct::polynomial) {
      if (is_logarithm) {
        for (float& value : values) value = small_exp(within(-value, -16, 16));
      }
      for (float& value : values) value = within(value, low, high);
    }
    if (product == FieldProduct::corrected) {
      for (int n = 0; n < 4; ++n) result.at[n] *= values[n];
      if (shift.terms != nullptr) {
        values = shift.at_four(4 * quad, y, z, corner);
        for (int n = 0; n < 4; ++n) result.at[n] += values[n];
      }
    } else {
      for (int n = 0; n < 4; ++n)
        result.at[n] = product == FieldProduct::field ? 1 / values[n] : values[n];
    }
    reinterpret_cast<Four*>(out.row(y, z))[quad] = result;
  }
};

}  // namespace gpuimg
