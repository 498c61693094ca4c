#pragma once

#include "core/backend/convert_value.hpp"
#include "core/ops/bias/field_steps.hpp"

// The normal equations of the smooth fit. Pairs lie along the axes, so each sum over all of them
// comes apart into one along x, one along y and one along z. The volumes here hold the pairs along
// x, y and z one after the other.
namespace gpuimg {

struct WeighPairs {
  View<const float> levels, flatness, field;
  Offset distances;
  float sharpness = 0;        // 1 / 2s², for the residual s at which a pair starts to drop out.
  bool is_from_zero = false;  // `field` only judges the pairs, and is not taken off their pulls.
  View<float> weights, pulls;

  constexpr Extent extent() const { return levels.extent; }
  GPUIMG_HOST_DEVICE void operator()(Index x, Index y, Index z) const {
    const Index own = z * levels.plane + y * levels.pitch + x;
    const auto weigh = [&](Index axis, bool exists, Index step) {
      const Index other = exists ? own + step : own;
      const float flat = exists ? flatness.data[own] * flatness.data[other] : 0;
      float weight = 0, residual = 0;
      if (flat > 1e-9F) {
        residual = (levels.data[other] - levels.data[own]) - (field.data[other] - field.data[own]);
        const float exponent = sharpness * residual * residual;
        weight = exponent < 16 ? flat * small_exp(-exponent) : 0;
        if (is_from_zero) residual = levels.data[other] - levels.data[own];
      }
      weights.row(y, axis * levels.extent.z + z)[x] = weight;
      pulls.row(y, axis * levels.extent.z + z)[x] = weight * residual;
    };
    weigh(0, x + distances.x < levels.extent.x, distances.x);
    weigh(1, y + distances.y < levels.extent.y, distances.y * levels.pitch);
    weigh(2, z + distances.z < levels.extent.z, distances.z * levels.plane);
  }
};

// Functions of the place along one axis: a row for each node, and a plane for each kind of pair.
using FunctionTable = View<const float>;
inline constexpr int functions_at_once = 16;

// Sums `in` along x against each function, and leaves the result with y as its x:
// out(y, function, z) = Σ in(x, y, z) × table(function, x). Twice on end, it sums along x and y.
struct SumAgainst {
  View<const float> in;
  Index depth = 1;  // The planes of one kind of pair.
  FunctionTable table;
  View<float> out;

  constexpr Extent extent() const {
    return {in.extent.y, table.extent.x / functions_at_once, in.extent.z};
  }
  GPUIMG_HOST_DEVICE void operator()(Index y, Index part, Index z) const {
    struct alignas(16) Functions {
      std::array<float, functions_at_once> at;
    };
    const float* values = in.row(y, z);
    const float* functions = table.row(0, z / depth % 3) + part * functions_at_once;
    std::array<float, functions_at_once> sums{};
    GPUIMG_LOAD_AHEAD
    for (Index x = 0; x < in.extent.x; ++x, functions += table.pitch) {
      const float value = values[x];
#ifndef __CUDA_ARCH__
      if (value == 0) continue;
#endif
      const Functions row = *reinterpret_cast<const Functions*>(functions);
      for (int i = 0; i < functions_at_once; ++i) sums[i] += value * row.at[i];
    }
    for (int i = 0; i < functions_at_once; ++i)
      out.row(part * functions_at_once + i, z)[y] = sums[i];
  }
};

struct FunctionProduct {
  std::uint8_t x = 0, y = 0, z = 0;  // The functions.
  std::uint8_t volume = 0;           // Of those that are summed together.
};

// The last sum, along z and over the kinds of pair, for the wanted products of three functions.
struct SumProducts {
  View<const float> in;
  FunctionTable table;
  const FunctionProduct* products = nullptr;
  Index count = 0;
  float* out = nullptr;

  constexpr Extent extent() const { return {count}; }
  GPUIMG_HOST_DEVICE void operator()(Index i, Index /*y*/, Index /*z*/) const {
    const auto [x, y, z, volume] = products[i];
    const Index planes = table.extent.rows();
    const float* values = in.row(y, volume * planes) + x;
    double sum = 0;
    GPUIMG_LOAD_AHEAD
    for (Index k = 0; k < planes; ++k)
      sum += values[k * in.plane] * table.data[k * table.pitch + z];
    out[i] = static_cast<float>(sum);
  }
};

struct FieldSummary {
  float nodes = 0, sum = 0, squares = 0;  // Of the field's logarithm, where a node has a level.
  float lowest = std::numeric_limits<float>::max(), highest = -std::numeric_limits<float>::max();
  float mass = 0, corrected_mass = 0;

  constexpr void add(const FieldSummary& other) {
    *this = {nodes + other.nodes,
             sum + other.sum,
             squares + other.squares,
             other.lowest < lowest ? other.lowest : lowest,
             other.highest > highest ? other.highest : highest,
             mass + other.mass,
             corrected_mass + other.corrected_mass};
  }
};

struct SummariseRows {
  View<const float> levels, masses, field;
  FieldSummary* out = nullptr;

  constexpr Extent extent() const { return {levels.extent.y, 1, levels.extent.z}; }
  GPUIMG_HOST_DEVICE void operator()(Index y, Index /*unused*/, Index z) const {
    FieldSummary row;
    GPUIMG_LOAD_AHEAD
    for (Index x = 0; x < levels.extent.x; ++x) {
      const float value = field.row(y, z)[x], mass = masses.row(y, z)[x],
                  level = levels.row(y, z)[x];
      FieldSummary node = mass != 0 && is_finite(level)
                              ? FieldSummary{1, value, value * value, value, value}
                              : FieldSummary{};
      node.mass = mass;
      node.corrected_mass = mass * small_exp(within(-value, -3, 3));
      row.add(node);
    }
    out[z * levels.extent.y + y] = row;
  }
};

}  // namespace gpuimg
