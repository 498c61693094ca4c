#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

#include "core/base/memory.hpp"
#include "core/image/box.hpp"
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

  constexpr std::byte* at(Index channel, Offset p) const {
    return row(channel, p.z, p.y) + p.x * step() * size_of(type);
  }

  constexpr Pixels planes(Range z) const { return crop(z, {0, extent.y}); }
  constexpr Pixels crop(Range z, Range y) const {
    Pixels part = *this;
    part.data = row(0, z.begin, y.begin);
    part.extent = {extent.x, y.size(), z.size()};
    return part;
  }
};

// Fills `to` with the voxels of `from` that start at `corner`. Both have one type and layout.
inline void copy_pixels(const Pixels& from, Offset corner, const Pixels& to) {
  for (Index channel = 0; channel < to.channels / to.step(); ++channel) {
    for (Index z = 0; z < to.extent.z; ++z) {
      for (Index y = 0; y < to.extent.y; ++y) {
        std::copy_n(from.at(channel, {corner.x, corner.y + y, corner.z + z}), to.row_bytes(),
                    to.row(channel, z, y));
      }
    }
  }
}

// Dense pixels that own their memory.
struct PixelBuffer {
  Buffer memory;
  Pixels pixels;

  // Blocks that ask for equal `room`, in voxels, get each other's memory back from the pool.
  PixelBuffer(MemoryPool& pool, PixelType type, ChannelLayout layout, Extent extent, Index channels,
              Index room = 0)
      : memory(pool.allocate(std::max(extent.voxels(), room) * channels * size_of(type))),
        pixels(Pixels::dense(memory.get(), type, layout, extent, channels)) {}
  PixelBuffer(MemoryPool& pool, const Pixels& like, Index room = 0)
      : PixelBuffer(pool, like.type, like.layout, like.extent, like.channels, room) {}
};

// Gets the blocks that go by on the host, from one thread at a time. They may overlap and repeat.
using Watch = std::function<void(const Box&, const Pixels&)>;

}  // namespace gpuimg
