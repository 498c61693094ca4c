#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "core/backend/convert_value.hpp"
#include "core/image/view.hpp"

namespace gpuimg {

// How the blurred image falls away round a peak of the votes. Along each of some rays, the *drop*
// is from the peak's core to the lowest value between 0.8 and 2.4 radii.
struct CellShape {
  float drop = std::numeric_limits<float>::infinity();  // Their median.
  float high_drop = 0;
  float roundness = 1;  // A low drop over the high one: 1 for a ball, and 0 for a ridge or an edge.
  float width = 1;      // The share of the top's height that is left at 0.6 radii.
  // Along the line through the peak on which the image falls least to either side.
  float least_drop = std::numeric_limits<float>::infinity();

  // A tissue's surface gets votes, but is no brighter than what lies along and behind it.
  constexpr bool stands_out(float score) const {
    return drop > 0.2F * score && drop > 0.25F * high_drop;
  }
  // A vessel, or a step in brightness, goes on both ways.
  constexpr bool is_ridge() const { return least_drop <= 0.05F * high_drop; }
  constexpr bool is_cell(float score) const { return stands_out(score) && !is_ridge(); }
  constexpr bool is_hot_pixel() const { return width < 0.3F; }
};

struct MeasureShapes {
  using Place = std::array<float, 3>;
  static constexpr int most_rays = 32;
  static constexpr float ray_length = 2.4F;

  View<const float> blurred;  // On the voting grid.
  Box held;                   // Where it lies in the grid. Its frames follow each other along z.
  Extent whole;               // The image.
  std::array<double, 3> step{};
  float sign = 1;
  int ray_count = 0;
  std::array<Place, most_rays> rays{};  // One radius long, in nodes. In pairs of opposites.
  const Index* voxels = nullptr;        // Counted through all frames.
  CellShape* out = nullptr;
  Index count = 0;

  constexpr Extent extent() const { return {count}; }

  GPUIMG_HOST_DEVICE void operator()(Index i, Index /*y*/, Index /*z*/) const {
    const Centre centre = centre_of(voxels[i]);
    // The core is two rings, so that a cell with a dark nucleus has one too.
    constexpr std::array<float, 2> rings{0.3F, 0.6F};
    constexpr std::array<float, 7> outside{0.8F, 1.05F, 1.3F, 1.55F, 1.8F, 2.1F, ray_length};
    std::array<float, 2> sums{}, counts{};
    std::array<float, most_rays> lows{};  // The highest first.
    int seen = 0;
    float top = value_at(centre, {}, 0), opposite = NAN, along_ridge = -INFINITY;
    for (int ray = 0; ray < ray_count; ++ray) {
      for (int ring = 0; ring < 2; ++ring) {
        const float value = value_at(centre, rays[ray], rings[ring]);
        if (!is_finite(value)) continue;
        sums[ring] += value;
        ++counts[ring];
        top = fmaxf(top, value);
      }
      float low = NAN;
      bool is_cut = false;  // By the image's border, so that it says nothing of a ridge.
      for (const float radii : outside) {
        const float value = value_at(centre, rays[ray], radii);
        low = fminf(low, value);
        is_cut |= radii <= 1.8F && !is_finite(value);
      }
      if (ray % 2 == 0) {
        opposite = is_cut ? NAN : low;
      } else if (!is_cut && is_finite(opposite)) {
        along_ridge = fmaxf(along_ridge, fminf(low, opposite));
      }
      if (!is_finite(low)) continue;
      int place = seen++;
      for (; place > 0 && lows[place - 1] < low; --place) lows[place] = lows[place - 1];
      lows[place] = low;
    }
    const float core = (sums[0] / counts[0] + sums[1] / counts[1]) / 2;
    out[i] = {};
    if (seen == 0 || !is_finite(core)) return;
    const auto low_at = [&](int percent) { return lows[(percent * (seen - 1) + 50) / 100]; };
    const float high_drop = core - low_at(80);
    out[i] = {core - low_at(50), high_drop,
              high_drop > 0 ? fmaxf((core - low_at(35)) / high_drop, 0) : 0,
              (sums[1] / counts[1] - low_at(50)) / (top - low_at(50)), core - along_ridge};
  }

 private:
  // A node, and the rest apart, so that no sample depends on how the image is cut.
  struct Centre {
    const float* frame;
    Offset node;
    Place rest, least, most;  // From that node: to the peak, and to the image's faces.
  };

  GPUIMG_HOST_DEVICE Centre centre_of(Index voxel) const {
    const Offset p = voxel_at(voxel % whole.voxels(), whole);
    Centre centre{blurred.data + voxel / whole.voxels() * held.z.size() * blurred.plane};
    GPUIMG_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const double place = (real(p[axis]) + 0.5) / step[axis] - 0.5, node = floor(place);
      centre.node[axis] = static_cast<Index>(node) - held[axis].begin;
      centre.rest[axis] = static_cast<float>(place - node);
      centre.least[axis] = static_cast<float>(-0.5 - node);
      centre.most[axis] = static_cast<float>(real(whole[axis]) / step[axis] - 0.5 - node);
    }
    return centre;
  }

  // NaN outside the image.
  GPUIMG_HOST_DEVICE float value_at(const Centre& centre, const Place& ray, float radii) const {
    std::array<Index, 3> before{}, after{};
    Place share{};
    GPUIMG_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const float place = centre.rest[axis] + radii * ray[axis];
      if (place < centre.least[axis] || place > centre.most[axis]) return NAN;
      const int nodes = static_cast<int>(place) - (place < 0 ? 1 : 0);
      const Index last = held[axis].size() - 1;
      before[axis] = std::clamp<Index>(centre.node[axis] + nodes, 0, last);
      after[axis] = std::clamp<Index>(centre.node[axis] + nodes + 1, 0, last);
      share[axis] = place - static_cast<float>(nodes);
    }
    const auto mix = [&](int axis, const auto& value) {
      const float first = value(before[axis]);
      return before[axis] == after[axis] ? first
                                         : first + share[axis] * (value(after[axis]) - first);
    };
    return sign * mix(2, [&](Index z) {
             return mix(1, [&](Index y) {
               return mix(0, [&](Index x) {
                 return centre.frame[z * blurred.plane + y * blurred.pitch + x];
               });
             });
           });
  }
};

}  // namespace gpuimg
