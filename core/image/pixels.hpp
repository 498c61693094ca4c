#pragma once

#include <cstddef>

#include "core/image/extent.hpp"
#include "core/image/pixel_type.hpp"

namespace gpuimg {

enum class ChannelLayout {
  planar,       // Each channel has its own planes.
  interleaved,  // A voxel's channels lie side by side.
};

// In place of a channel's number: the grey of the first three.
inline constexpr Index luma = -1;

// A view of voxels in a file's own type, in the machine's byte order. The rows of one plane follow
// each other with no gap; planes and planar channels need not.
struct Pixels {
  std::byte* data = nullptr;
  PixelType type = PixelType::u8;
  ChannelLayout layout = ChannelLayout::planar;
  Extent extent;
  Index channels = 1;
  Index plane_stride = 0;    // Bytes from one z to the next.
  Index channel_stride = 0;  // Bytes from one channel to the next.

  static constexpr Pixels dense(std::byte* data, PixelType type, ChannelLayout layout,
                                Extent extent, Index channels) {
    Pixels pixels{data, type, layout, extent, channels};
    pixels.plane_stride = pixels.plane_bytes();
    pixels.channel_stride =
        layout == ChannelLayout::planar ? pixels.plane_stride * extent.z : size_of(type);
    return pixels;
  }

  // Values from one voxel of a channel to its neighbour along x.
  constexpr Index step() const { return layout == ChannelLayout::interleaved ? channels : 1; }
  constexpr Index row_bytes() const { return extent.x * step() * size_of(type); }
  constexpr Index plane_bytes() const { return row_bytes() * extent.y; }
  constexpr Index bytes() const { return extent.voxels() * channels * size_of(type); }

  constexpr std::byte* row(Index channel, Index z, Index y) const {
    return data + channel * channel_stride + z * plane_stride + y * row_bytes();
  }

  constexpr Pixels crop(Range z, Range y) const {
    Pixels part = *this;
    part.data = row(0, z.begin, y.begin);
    part.extent = {extent.x, y.size(), z.size()};
    return part;
  }
};

// Whole rows of some planes of one frame, with all their channels: what readers and writers move.
struct Slab {
  Index frame = 0;
  Range z, y;

  static constexpr Slab whole(Extent extent, Index frame = 0) {
    return {frame, {0, extent.z}, {0, extent.y}};
  }
  constexpr Extent extent(Index width) const { return {width, y.size(), z.size()}; }
};

}  // namespace gpuimg
