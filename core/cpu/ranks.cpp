#include "core/cpu/ranks.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <vector>

#include "core/base/parallel.hpp"
#include "core/ops/rank/selection.hpp"

namespace gpuimg {
namespace {

// Neighbours along x.
using FourFloats = float __attribute__((vector_size(Medians::tile * sizeof(float))));

template <class Network>
void sort_tiles(const Medians& job, Index top, Index z) {
  const Index bottom = std::min(top + Medians::tile, job.out.extent.y);
  for (Index x = 0; x < job.out.extent.x; x += Medians::tile) {
    const float* corner = job.corner(x, top, z);
    FourFloats sum{};
    const auto medians = Network::run(
        [&](int dx, int dy, int dz) {
          FourFloats values;
          std::memcpy(&values, corner + dz * job.in.plane + dy * job.in.pitch + dx, sizeof values);
          return values;
        },
        sum);
    for (Index y = top; y < bottom; ++y)
      std::memcpy(job.out.row(y, z) + x, &medians[y - top], sizeof sum);
    for (int i = 0; i < Medians::tile; ++i) {
      if (std::isnan(sum[i])) count_medians(job, x + i, {top, bottom}, z);
    }
  }
}

// Van Herk's method, on `count` lines side by side. The lines are cut into segments as long as the
// window, which is then the end of one segment and the start of the next.
template <bool AlongX, int Lanes>
void slide_windows(const LineExtremes& pass, Index line, Index count, Index z,
                   std::vector<std::array<float, Lanes>>& ends) {
  constexpr float lowest = -std::numeric_limits<float>::infinity();
  constexpr int axis = AlongX ? 0 : 1;
  const auto at = [&](const auto& view, Index i, Index lane) -> auto& {
    return AlongX ? view.row(line + lane, z)[i] : view.row(i, z)[line + lane];
  };
  const Index window = 2 * pass.radius + 1;
  std::array<float, Lanes> start, values, largest;
  start.fill(lowest);
  ends[window] = start;
  for (Index out = 1 - window, place = 0; out < pass.out.extent[axis]; ++out) {
    const Index in = pass.first + out + pass.radius;
    values.fill(lowest);
    if (in >= 0 && in < pass.in.extent[axis]) {
      for (Index i = 0; i < count; ++i) values[i] = pass.sign * at(pass.in, in, i);
    }
    for (int i = 0; i < Lanes; ++i) {
      start[i] = greater(values[i], start[i]);
      largest[i] = greater(ends[place + 1][i], start[i]);
    }
    ends[place] = values;
    if (++place == window) {
      for (; place > 0; --place) {
        for (int i = 0; i < Lanes; ++i)
          ends[place - 1][i] = greater(ends[place - 1][i], ends[place][i]);
      }
      start = ends[window];
    }
    if (out < 0) continue;
    if (pass.original.data == nullptr) {
      for (Index i = 0; i < count; ++i) at(pass.out, out, i) = pass.sign * largest[i];
    } else {
      for (Index i = 0; i < count; ++i)
        at(pass.out, out, i) = pass.distance(largest[i], at(pass.original, out, i));
    }
  }
}

template <bool AlongX, int Lanes>
void slide_all(const LineExtremes& pass) {
  const Extent extent = pass.out.extent;
  const Index lines = AlongX ? extent.y : extent.x, groups = ceil_div(lines, Lanes);
  parallel_ranges(groups * extent.z, 4 * extent.x * extent.y / groups, [&](Range part) {
    const LineExtremes own = pass;  // A copy, which no store can alias.
    std::vector<std::array<float, Lanes>> ends(2 * pass.radius + 2);
    for (Index i = part.begin; i < part.end; ++i) {
      const Index first = i % groups * Lanes;
      slide_windows<AlongX, Lanes>(own, first, std::min<Index>(Lanes, lines - first), i / groups,
                                   ends);
    }
  });
}

}  // namespace

void CpuRanks::extend(const ExtendBlock& step) {
  const Extent extent = step.extent();
  const Index depth = extent.z / step.frames, shift = step.window.origin.x;
  const Range inside = Range{0, extent.x}.shared_with({-shift, step.in.extent.x - shift});
  parallel_ranges(extent.rows(), extent.x, [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index y = row % extent.y, z = row / extent.y;
      const float* from =
          extended_row(step.in.frame(z / depth, step.frames), y + step.window.origin.y,
                       z % depth + step.window.origin.z, step.window.border);
      float* to = step.out.row(y, z);
      const Range copied = from != nullptr ? inside : Range{};
      for (Index x = 0; x < copied.begin; ++x) step(x, y, z);
      for (Index x = copied.begin; x < copied.end; ++x) to[x] = from[x + shift] + 0.0F;
      for (Index x = copied.end; x < extent.x; ++x) step(x, y, z);
    }
  });
}

void CpuRanks::take_medians(const Medians& job) {
  const Extent extent = job.out.extent;
  const auto for_each_band = [&](Index height, const auto& work) {
    const Index bands = ceil_div(extent.y, height);
    parallel_ranges(bands * extent.z, 32 * height * extent.x, [&](Range part) {
      for (Index i = part.begin; i < part.end; ++i) work(i % bands * height, i / bands);
    });
  };
  const auto sort = [&]<class Network>(Network) {
    for_each_band(Medians::tile, [&](Index y, Index z) { sort_tiles<Network>(job, y, z); });
  };
  if (with_median_network(job.radius, sort)) return;
  constexpr Index run = 32;
  for_each_band(run, [&](Index y, Index z) {
    for (Index x = 0; x < extent.x; ++x) count_medians(job, x, {y, y + run}, z);
  });
}

void CpuRanks::take_extremes(const LineExtremes& pass) {
  pass.is_along_x ? slide_all<true, 8>(pass) : slide_all<false, 128>(pass);
}

}  // namespace gpuimg
