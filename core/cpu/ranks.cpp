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

constexpr float no_extreme = -std::numeric_limits<float>::infinity();
constexpr Index lines_at_once = 128;
using LineValues = std::array<float, lines_at_once>;

void store_extremes(const LineExtremes pass, const float* largest, Offset first, Index count) {
  float* const out = pass.out.row(first.y, first.z) + first.x;
  if (pass.original.data == nullptr) {
    for (Index i = 0; i < count; ++i) out[i] = pass.sign * largest[i];
  } else {
    const float* const original = pass.original.row(first.y, first.z) + first.x;
    for (Index i = 0; i < count; ++i) out[i] = pass.distance(largest[i], original[i]);
  }
}

// Van Herk's method along y, on lines side by side. They are cut into segments as long as the
// window, which is then the end of one segment and the start of the next.
void slide_windows(const LineExtremes pass, Range lines, Index z, std::vector<LineValues>& ends) {
  const Index window = 2 * pass.radius + 1;
  LineValues start, largest;
  start.fill(no_extreme);
  ends[window] = start;
  for (Index out = 1 - window, place = 0; out < pass.out.extent.y; ++out) {
    const Index in = pass.first + out + pass.radius;
    if (in >= 0 && in < pass.in.extent.y) {
      const float* const row = pass.in.row(in, z) + lines.begin;
      for (Index i = 0; i < lines.size(); ++i)
        start[i] = greater(ends[place][i] = pass.sign * row[i], start[i]);
    } else {
      ends[place].fill(no_extreme);
    }
    for (Index i = 0; i < lines_at_once; ++i) largest[i] = greater(ends[place + 1][i], start[i]);
    if (++place == window) {
      for (; place > 0; --place) {
        for (Index i = 0; i < lines_at_once; ++i)
          ends[place - 1][i] = greater(ends[place - 1][i], ends[place][i]);
      }
      start = ends[window];
    }
    if (out >= 0) store_extremes(pass, largest.data(), {lines.begin, out, z}, lines.size());
  }
}

// Along x that method would not vectorise. Here each sweep over a row doubles the windows' length.
void double_windows(float* values, Index size, Index window) {
  for (Index length = 1; length < window;) {
    const Index step = std::min(length, window - length), count = size + 1 - (length += step);
    for (Index i = 0; i < count; ++i) values[i] = greater(values[i + step], values[i]);
  }
}

void take_row_extremes(const LineExtremes pass, Index y, Index z, float* values) {
  // `from` is where the row's values lie, counted from `origin`.
  const auto sweep = [&](Index reach, float sign, const float* from, Index origin) {
    const Index start = pass.first - reach, size = pass.out.extent.x + 2 * reach;
    const Range inside = Range{0, size}.shared_with({-start, pass.in.extent.x - start});
    for (Index i = inside.begin; i < inside.end; ++i)
      values[i] = greater(sign * from[start - origin + i], no_extreme);
    std::fill(values, values + inside.begin, no_extreme);
    std::fill(values + inside.end, values + size, no_extreme);
    double_windows(values, size, 2 * pass.radius + 1);
  };
  sweep(pass.reach(), pass.first_sign(), pass.in.row(y, z), 0);
  if (pass.is_opening) sweep(pass.radius, -1, values, pass.first - pass.radius);
  store_extremes(pass, values, {0, y, z}, pass.out.extent.x);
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
  const Extent extent = pass.out.extent;
  if (pass.is_along_x) {
    return parallel_ranges(extent.rows(), 4 * extent.x, [&](Range rows) {
      std::vector<float> row(extent.x + Index{2} * pass.reach());
      for (Index i = rows.begin; i < rows.end; ++i)
        take_row_extremes(pass, i % extent.y, i / extent.y, row.data());
    });
  }
  const Index groups = ceil_div(extent.x, lines_at_once);
  parallel_ranges(groups * extent.z, 4 * extent.x * extent.y / groups, [&](Range part) {
    std::vector<LineValues> ends(2 * pass.radius + 2);
    for (Index i = part.begin; i < part.end; ++i)
      slide_windows(
          pass,
          Range{0, lines_at_once}.moved_by(i % groups * lines_at_once).shared_with({0, extent.x}),
          i / groups, ends);
  });
}

}  // namespace gpuimg
