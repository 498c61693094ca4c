#pragma once

#include <functional>

#include "core/image/memory_pool.hpp"
#include "core/io/image_io.hpp"

namespace gpuimg {

// Dense pixels that own their memory.
struct PixelBuffer {
  Buffer memory;
  Pixels pixels;

  PixelBuffer(MemoryPool& pool, PixelType type, ChannelLayout layout, Extent extent, Index channels)
      : memory(pool.allocate(extent.voxels() * channels * size_of(type))),
        pixels(Pixels::dense(memory.get(), type, layout, extent, channels)) {}
  PixelBuffer(MemoryPool& pool, const Pixels& like)
      : PixelBuffer(pool, like.type, like.layout, like.extent, like.channels) {}
};

inline Index voxel_bytes(const ImageInfo& image) { return image.channels * size_of(image.type); }

PixelBuffer make_slab_buffer(const Reader& reader, const Slab& slab, MemoryPool& pool);

// Planes and rows beyond the image wrap round.
void read_slab(Reader& reader, const Slab& slab, const Pixels& out);
PixelBuffer read_slab(Reader& reader, const Slab& slab, MemoryPool& pool);

// Calls `visit` with slabs that cover all frames in file order, each small enough for the cache to
// help, and for `copies` of it at 8 bytes a value to fit in `memory`.
void for_each_slab(const ImageInfo& image, Index memory, Index copies,
                   const std::function<void(const Slab&)>& visit);

}  // namespace gpuimg
