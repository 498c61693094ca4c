#pragma once

#include <concepts>

#include "core/image/extent.hpp"

namespace gpuimg {

// One channel in a back end's memory. Except in a Grid, every row starts on 16 bytes, and the
// padding that rounds a row up to four values is scratch which a kernel may overwrite.
template <class T>
struct View {
  T* data = nullptr;
  Extent extent;
  Index pitch = 0;  // Values from one row to the next.
  Index plane = 0;  // Values from one plane to the next.

  constexpr T* row(Index y, Index z) const { return data + z * plane + y * pitch; }
  // Row number `index` of all extent.rows().
  constexpr T* row(Index index) const { return row(index % extent.y, index / extent.y); }

  constexpr View with_y_and_z_swapped() const {
    return {data, {extent.x, extent.z, extent.y}, plane, pitch};
  }

  template <std::same_as<const T> ReadOnly>
  constexpr operator View<ReadOnly>() const {
    return {data, extent, pitch, plane};
  }
};

// Long rows start on a 128-byte line, so that odd widths are as fast as round ones.
constexpr Index pitch_for(Index width) { return round_up(width, width >= 256 ? 32 : 4); }

// On the host, large planes get an odd number of rows, or a column along z would fall into one set
// of the cache.
constexpr Index plane_for(Extent extent) {
  return pitch_for(extent.x) * (extent.z > 1 && extent.y >= 32 ? extent.y | 1 : extent.y);
}

constexpr Index volume_bytes(Extent extent) {
  return plane_for(extent) * extent.z * static_cast<Index>(sizeof(float));
}

}  // namespace gpuimg
