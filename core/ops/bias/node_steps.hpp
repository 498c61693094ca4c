#pragma once

#include <algorithm>
#include <cmath>

#include "core/backend/convert_value.hpp"
#include "core/image/view.hpp"

// From a scan to the coarse grid of nodes that a field is fitted on.
namespace gpuimg {

// The voxels that count.
struct Selection {
  View<const float> in, mask, weights;  // The last two may be empty.
  View<const float> judged;  // What must exceed `least`: the scan, or the scan as corrected so far.
  float least = 0, least_raw = 0, least_weight = 0;

  constexpr float weight_at(Index x, Index y, Index z) const {
    if (mask.data != nullptr && !(mask.row(y, z)[x] > 0)) return 0;
    return weights.data != nullptr ? weights.row(y, z)[x] : 1;
  }
  // The value, or else 0.
  constexpr float at(Index x, Index y, Index z) const {
    const float value = in.row(y, z)[x];
    return weight_at(x, y, z) > least_weight && judged.row(y, z)[x] > least && value > least_raw &&
                   is_finite(value)
               ? value
               : 0;
  }
};

// Every `stride`-th voxel in file order, from `first` on.
struct TakeSparseSample {
  View<const float> in;
  Index first = 0, stride = 1, count = 0;
  float* out = nullptr;

  constexpr Extent extent() const { return {count}; }
  GPUIMG_HOST_DEVICE void operator()(Index i, Index /*y*/, Index /*z*/) const {
    const Offset p = voxel_at(first + i * stride, in.extent);
    out[i] = in.row(p.y, p.z)[p.x];
  }
};

// Where the voxels that count lie.
struct Spread {
  static constexpr std::int32_t nowhere = std::numeric_limits<std::int32_t>::max();

  double count = 0;
  std::array<double, 3> sum{}, squares{};
  std::array<std::int32_t, 3> first{nowhere, nowhere, nowhere}, last{};
  float lowest = std::numeric_limits<float>::max(), highest = 0, heaviest = 0;
  bool has_bad_weight = false;

  constexpr void add(const Spread& other) {
    count += other.count;
    for (int axis = 0; axis < 3; ++axis) {
      sum[axis] += other.sum[axis];
      squares[axis] += other.squares[axis];
      first[axis] = std::min(first[axis], other.first[axis]);
      last[axis] = std::max(last[axis], other.last[axis]);
    }
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
    heaviest = std::max(heaviest, other.heaviest);
    has_bad_weight |= other.has_bad_weight;
  }
};

struct SpanRows {
  Selection selection;
  Offset corner;  // Of a slab, in the scan.
  Spread* out = nullptr;

  constexpr Extent extent() const { return {selection.in.extent.y, 1, selection.in.extent.z}; }
  GPUIMG_HOST_DEVICE void operator()(Index y, Index /*unused*/, Index z) const {
    Spread row;
    std::int32_t count = 0;
    for (std::int32_t x = 0; x < selection.in.extent.x; ++x) {
      const float value = selection.at(x, y, z), weight = selection.weight_at(x, y, z);
      row.has_bad_weight |= weight < 0 || weight > std::numeric_limits<float>::max();
      row.heaviest = std::max(row.heaviest, weight);
      if (value == 0) continue;
      row.first[0] = count++ == 0 ? x : row.first[0];
      row.last[0] = x;
      row.lowest = std::min(row.lowest, value);
      row.highest = std::max(row.highest, value);
    }
    if (count > 0) {
      row.count = count;
      row.first[1] = row.last[1] = static_cast<std::int32_t>(corner.y + y);
      row.first[2] = row.last[2] = static_cast<std::int32_t>(corner.z + z);
      for (int axis = 0; axis < 3; ++axis) {
        const double length = row.last[axis] - row.first[axis],
                     middle = row.first[axis] + length / 2;
        row.sum[axis] = count * middle;
        row.squares[axis] = count * (middle * middle + length * length / 12);
      }
    }
    out[z * selection.in.extent.y + y] = row;
  }
};

// Adds up runs of rows' results, so that few of them travel to the host.
template <class Result>
struct AddUp {
  static constexpr Index run = 32;

  const Result* in = nullptr;
  Index count = 0;
  Result* out = nullptr;

  constexpr Extent extent() const { return {ceil_div(count, run)}; }
  GPUIMG_HOST_DEVICE void operator()(Index i, Index /*y*/, Index /*z*/) const {
    Result total;
    const Index end = std::min((i + 1) * run, count);
    GPUIMG_LOAD_AHEAD
    for (Index j = i * run; j < end; ++j) total.add(in[j]);
    out[i] = total;
  }
};

// A node is a box of voxels. Its mass is the sum of those that count, for each of the box's. Where
// most of them count, its level is the logarithm of their mean, and elsewhere NaN. Its weight is
// the mean of theirs.
struct AverageBoxes {
  Selection selection;
  Offset corner;  // Of the first box.
  Extent box;
  float unit = 1, unit_weight = 1;  // They keep sums in range.
  View<float> masses, levels, weights;

  constexpr Extent extent() const { return levels.extent; }
  GPUIMG_HOST_DEVICE void operator()(Index i, Index j, Index k) const {
    const Offset first{corner.x + i * box.x, corner.y + j * box.y, corner.z + k * box.z};
    const Extent extent = selection.in.extent;
    float sum = 0, count = 0, all = 0, weight = 0;
    for (Index z = first.z; z < std::min(first.z + box.z, extent.z); ++z) {
      for (Index y = first.y; y < std::min(first.y + box.y, extent.y); ++y) {
        for (Index x = first.x; x < std::min(first.x + box.x, extent.x); ++x) {
          const float value = selection.at(x, y, z);
          sum += value * unit;
          count += value > 0 ? 1 : 0;
          weight += value > 0 ? selection.weight_at(x, y, z) * unit_weight : 0;
          ++all;
        }
      }
    }
    masses.row(j, k)[i] = sum / static_cast<float>(box.voxels());
    levels.row(j, k)[i] = count > 0.6F * all && sum > 0 ? logf(sum / count) : NAN;
    weights.row(j, k)[i] = count > 0 ? weight / count : 0;
  }
};

// How likely a node lies within one tissue: near 1 where its neighbours have its level. A pair
// takes the product of two, so it has the root of the node's weight.
struct WeighFlatness {
  View<const float> levels, weights;
  std::array<float, 3> scales{};  // Of squared differences; 0 along an axis of one node.
  View<float> out;

  constexpr Extent extent() const { return out.extent; }
  GPUIMG_HOST_DEVICE void operator()(Index x, Index y, Index z) const {
    constexpr float at_the_rim = 0.01F;
    const float* own = levels.row(y, z) + x;
    const auto along = [&](Index at, Index length, Index step) {
      if (at == 0 || at + 1 == length) return at_the_rim;
      const float squares =
          (own[-step] - *own) * (own[-step] - *own) + (own[step] - *own) * (own[step] - *own);
      return is_finite(squares) ? squares : at_the_rim;
    };
    const float roughness = 1 + scales[0] * along(x, levels.extent.x, 1) +
                            scales[1] * along(y, levels.extent.y, levels.pitch) +
                            scales[2] * along(z, levels.extent.z, levels.plane);
    out.row(y, z)[x] =
        is_finite(*own) ? sqrtf(weights.row(y, z)[x]) / (roughness * roughness * roughness) : 0;
  }
};

}  // namespace gpuimg
