#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "core/backend/convert_value.hpp"
#include "core/backend/resample.hpp"
#include "core/backend/sort_key.hpp"
#include "core/image/view.hpp"

namespace gpuimg {

struct Octave {
  View<float> levels;            // The Gaussian levels lie along z.
  std::uint32_t first_site = 0;  // Sites number the pixels of all searched layers of all octaves.
  float pixel = 1;               // In input pixels.

  constexpr View<float> level(int index) const {
    return {
        levels.row(0, index), {levels.extent.x, levels.extent.y, 1}, levels.pitch, levels.plane};
  }
};

// A pixel of a difference of Gaussians: level `layer` + 1 less level `layer`.
struct Site {
  int octave, layer, x, y;
};

struct ScaleSpace {
  static constexpr int border = 5;  // No extremum is taken nearer to an octave's edge.

  std::array<Octave, 16> octaves;
  int octave_count = 0;
  int layers = 3;
  float sigma = 0;  // Of each octave's first level, in its pixels.
  float least_score = 0;
  float edge_ratio = 0;
  bool largest_first = false;  // Keypoints are ranked by size, and not by score.
  View<const float> mask;      // Empty for none.

  // Refinement raises a score a little.
  constexpr float least_sample() const { return 0.8F * least_score; }

  constexpr std::uint32_t number_of(Site site) const {
    const Octave& octave = octaves[site.octave];
    const Extent extent = octave.levels.extent;
    return octave.first_site +
           static_cast<std::uint32_t>(((site.layer - 1) * extent.y + site.y) * extent.x + site.x);
  }
  constexpr Site site_of(std::uint32_t number) const {
    int octave = 0;
    while (octave + 1 < octave_count && octaves[octave + 1].first_site <= number) ++octave;
    const auto width = static_cast<std::uint32_t>(octaves[octave].levels.extent.x);
    const auto height = static_cast<std::uint32_t>(octaves[octave].levels.extent.y);
    const std::uint32_t rest = number - octaves[octave].first_site, row = rest / width;
    return {octave, static_cast<int>(row / height + 1), static_cast<int>(rest % width),
            static_cast<int>(row % height)};
  }
};

// What the kernels note about a picture, in the back end's memory.
struct SiftTally {
  std::uint32_t extrema = 0;
  std::uint32_t saw_non_finite = 0;
};

// Every so many pixels, in the order of the rows.
struct SamplePicture {
  View<const float> in;
  Index stride = 1;
  float* out = nullptr;

  constexpr Extent extent() const { return {ceil_div(in.extent.voxels(), stride)}; }
  GPUIMG_HOST_DEVICE void operator()(Index i, Index /*y*/, Index /*z*/) const {
    out[i] = in.row(i * stride / in.extent.x, 0)[i * stride % in.extent.x];
  }
};

// Scales the input to about 0 to 1. Upscaled, new pixel 2i is old pixel i exactly.
struct PreparePicture {
  View<const float> in;
  View<float> out;
  float black = 0, scale = 1;
  bool upscales = true;
  SiftTally* tally = nullptr;

  constexpr Extent extent() const { return in.extent; }
  GPUIMG_HOST_DEVICE void operator()(Index x, Index y, Index /*z*/) const {
    const auto at = [&](Index i, Index j) {
      const float value =
          (in.row(std::min(j, in.extent.y - 1), 0)[std::min(i, in.extent.x - 1)] - black) * scale;
      return std::abs(value) < 1e15F ? value : 0;
    };
    const float own = at(x, y), right = at(x + 1, y), below = at(x, y + 1),
                corner = at(x + 1, y + 1);
    if (own == 0 && (in.row(y, 0)[x] - black) * scale != 0) raise_to(&tally->saw_non_finite, 1);

    if (!upscales) {
      out.row(y, 0)[x] = own;
      return;
    }
    // The last of a row lands in its padding.
    struct alignas(8) Pair {
      float first, second;
    };
    reinterpret_cast<Pair*>(out.row(2 * y, 0))[x] = {own, (own + right) / 2};
    if (y + 1 == in.extent.y) return;
    reinterpret_cast<Pair*>(out.row(2 * y + 1, 0))[x] = {(own + below) / 2,
                                                         ((own + corner) + (right + below)) / 4};
  }
};

struct TakeEverySecond {
  View<const float> in;
  View<float> out;

  constexpr Extent extent() const { return out.extent; }
  GPUIMG_HOST_DEVICE void operator()(Index x, Index y, Index /*z*/) const {
    out.row(y, 0)[x] = in.row(2 * y, 0)[2 * x];
  }
};

// The 3 × 3 × 3 differences round a site.
struct Neighbourhood {
  std::array<float, 27> values;

  GPUIMG_HOST_DEVICE Neighbourhood(const ScaleSpace& space, Site site) {
    const View<float>& levels = space.octaves[site.octave].levels;
    const float* corner = levels.row(site.y - 1, site.layer - 1) + site.x - 1;
    GPUIMG_UNROLL
    for (int i = 0; i < 27; ++i) {
      const float* lower = corner + i / 9 * levels.plane + i / 3 % 3 * levels.pitch + i % 3;
      values[i] = lower[levels.plane] - lower[0];
    }
  }

  constexpr float at(int x, int y, int layer) const { return values[13 + 9 * layer + 3 * y + x]; }

  // Of equal neighbours, the first is the extremum.
  GPUIMG_HOST_DEVICE bool is_extremum() const {
    const float sign = values[13] > 0 ? 1 : -1;
    bool wins = true;
    GPUIMG_UNROLL
    for (int i = 0; i < 13; ++i) {
      wins &= sign * values[13] > sign * values[i];
      wins &= sign * values[13] >= sign * values[26 - i];
    }
    return wins;
  }
};

// Where one Newton step puts an extremum, in its octave's pixels and layers.
struct Refined {
  float x = 0, y = 0, layer = 0;
  float score = 0;
  bool is_stable = false;
};

GPUIMG_HOST_DEVICE inline Refined refine(const ScaleSpace& space, Site site,
                                         const Neighbourhood& d) {
  // In units of the centre's value, so that no product leaves float's range.
  const float centre = d.at(0, 0, 0), unit = 1 / centre;
  const auto slope = [&](int x, int y, int s) {
    return (d.at(x, y, s) - d.at(-x, -y, -s)) * unit / 2;
  };
  const auto bend = [&](int x, int y, int s) {
    return ((d.at(x, y, s) - centre) + (d.at(-x, -y, -s) - centre)) * unit;
  };
  const float gx = slope(1, 0, 0), gy = slope(0, 1, 0), gs = slope(0, 0, 1);
  const float xx = bend(1, 0, 0), yy = bend(0, 1, 0), ss = bend(0, 0, 1);
  const float xy = (bend(1, 1, 0) - bend(1, -1, 0)) / 4, xs = (bend(1, 0, 1) - bend(1, 0, -1)) / 4;
  const float ys = (bend(0, 1, 1) - bend(0, 1, -1)) / 4;

  const float cxx = yy * ss - ys * ys, cxy = xs * ys - xy * ss, cxs = xy * ys - xs * yy;
  const float cyy = xx * ss - xs * xs, cys = xy * xs - xx * ys, css = xx * yy - xy * xy;
  const float scale = -1 / (xx * cxx + xy * cxy + xs * cxs);
  const float ds = (cxs * gx + cys * gy + css * gs) * scale;
  const float rise =
      (gx * (cxx * gx + cxy * gy + cxs * gs) + gy * (cxy * gx + cyy * gy + cys * gs)) * scale +
      gs * ds;
  const float score = std::abs(centre) * (1 + rise / 2);

  // The place comes from the differences at that scale: curvature changes with scale, and a step in
  // all three at once would pull a blob off its centre.
  const auto at = [&](int x, int y) {
    const float own = d.at(x, y, 0), above = d.at(x, y, 1) - own, below = d.at(x, y, -1) - own;
    return ((own - centre) + ds * (above - below + ds * (above + below)) / 2) * unit;
  };
  const float u = (at(1, 0) - at(-1, 0)) / 2, uu = at(1, 0) + at(-1, 0) - 2 * at(0, 0);
  const float v = (at(0, 1) - at(0, -1)) / 2, vv = at(0, 1) + at(0, -1) - 2 * at(0, 0);
  const float uv = ((at(1, 1) + at(-1, -1)) - (at(1, -1) + at(-1, 1))) / 4,
              determinant = uu * vv - uv * uv;
  const float dx = (uv * v - vv * u) / determinant, dy = (uv * u - uu * v) / determinant;

  constexpr float longest_step = 1.5;
  const float ratio = space.edge_ratio;
  return {static_cast<float>(site.x) + dx, static_cast<float>(site.y) + dy,
          static_cast<float>(site.layer) + ds, score,
          std::abs(dx) < longest_step && std::abs(dy) < longest_step &&
              std::abs(ds) < longest_step && score >= space.least_score &&
              (xx + yy) * (xx + yy) * ratio < (ratio + 1) * (ratio + 1) * css};
}

inline constexpr SortKey no_keypoint = ~SortKey{0};

// The site's best_first_key(), if it passes every test.
GPUIMG_HOST_DEVICE inline SortKey keypoint_key(const ScaleSpace& space, Site site) {
  const Neighbourhood differences(space, site);
  if (!differences.is_extremum()) return no_keypoint;
  const Refined point = refine(space, site, differences);
  if (!point.is_stable) return no_keypoint;
  const auto nearest = [&](float place) {
    return static_cast<Index>(rintf(place * space.octaves[site.octave].pixel));
  };
  if (space.mask.data != nullptr &&
      !(std::abs(space.mask.row(nearest(point.y), 0)[nearest(point.x)]) > 0)) {
    return no_keypoint;
  }
  const float level = static_cast<float>(site.octave * space.layers) + point.layer;
  return best_first_key(space.largest_first ? level : point.score, space.number_of(site));
}

}  // namespace gpuimg
