#pragma once

#include <concepts>

#include "core/base/memory.hpp"
#include "core/image/box.hpp"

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

  // A part that starts within a row breaks the rules above, and suits only voxel-by-voxel steps.
  constexpr View crop(const Box& part) const {
    return {row(part.y.begin, part.z.begin) + part.x.begin, part.extent(), pitch, plane};
  }
  constexpr View planes(Range z) const { return crop({{0, extent.x}, {0, extent.y}, z}); }

  constexpr View frame(Index i, Index frames) const {
    return planes(Range{0, extent.z / frames}.moved_by(i * (extent.z / frames)));
  }

  // For planes that are `frames` volumes: each volume as a plane, and each of its planes, with its
  // padding, as a row.
  constexpr View planes_as_rows(Index frames) const {
    return {
        data, {pitch * extent.y, extent.z / frames, frames}, plane, plane * (extent.z / frames)};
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

// One float32 channel in a back end. With no `memory` of its own, it is lent by whoever made it.
struct Volume {
  Buffer memory;
  View<float> view;
};

inline Volume make_volume(MemoryPool& pool, Extent extent) {
  Buffer buffer = pool.allocate(volume_bytes(extent));
  auto* data = reinterpret_cast<float*>(buffer.get());
  const Index pitch = pitch_for(extent.x);
  return {std::move(buffer),
          {data, extent, pitch, pool.is_on_host() ? plane_for(extent) : pitch * extent.y}};
}

// Values with no padding, which own their memory in a back end.
template <class T>
struct Grid {
  Buffer memory;
  View<T> view;

  Grid() = default;
  Grid(MemoryPool& pool, Extent extent)
      : memory(pool.allocate(bytes(extent))),
        view{as<T>(memory), extent, extent.x, extent.x * extent.y} {}

  static Index bytes(Extent extent) { return extent.voxels() * Index{sizeof(T)}; }
};

}  // namespace gpuimg
