#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "core/image/view.hpp"

namespace gpuimg {

// What lies beyond a b c d, by SciPy's names.
enum class Border {
  nearest,   // a a | a b c d | d d
  reflect,   // b a | a b c d | d c
  mirror,    // c b | a b c d | c b
  wrap,      // c d | a b c d | a b
  constant,  // The fill value.
};

inline constexpr std::array<std::string_view, 5> border_names{"nearest", "reflect", "mirror",
                                                              "wrap", "constant"};

inline constexpr Index outside = -1;

// The voxel that index `i` reads on an axis of `n`, however far out; `outside` for the fill value.
constexpr Index border_index(Index i, Index n, Border border) {
  if (i >= 0 && i < n) return i;
  if (border == Border::constant) return outside;
  if (border == Border::nearest || n == 1) return i < 0 ? 0 : n - 1;
  const Index period = border == Border::wrap ? n : border == Border::reflect ? 2 * n : 2 * n - 2;
  const Index phase = modulo(i, period);
  if (phase < n) return phase;
  return period - phase - (border == Border::reflect ? 1 : 0);
}

// What a block must hold of an axis of `n`, for the indices in `read` to read there what they would
// in the whole. With Border::wrap it may reach beyond the axis.
constexpr Range held_for(Range read, Index n, Border border) {
  if (border == Border::wrap) return read.size() >= n ? Range{0, n} : read;
  if (border == Border::reflect || border == Border::mirror)
    read = {std::min(read.begin, 2 * n - 1 - read.end), std::max(read.end, 1 - read.begin)};
  return read.shared_with({0, n});
}

// Places a kernel on an input: out[i] = Σ taps[j] × in[origin + i + j].
struct Window {
  Offset origin;
  Border border = Border::nearest;
  float fill = 0;
};

// Row (y, z) of the extended input, or null where it is all fill.
constexpr const float* extended_row(const View<const float>& in, Index y, Index z, Border border) {
  y = border_index(y, in.extent.y, border);
  z = border_index(z, in.extent.z, border);
  return y == outside || z == outside ? nullptr : in.row(y, z);
}

constexpr float extended_value(const float* row, Index x, Index width, const Window& window) {
  x = border_index(x, width, window.border);
  return row == nullptr || x == outside ? window.fill : row[x];
}

}  // namespace gpuimg
