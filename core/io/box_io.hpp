#pragma once

#include <functional>
#include <memory>

#include "core/io/image_io.hpp"

namespace gpuimg {

// These also take a box of several frames.
void read_box(Reader& reader, const Box& box, const Pixels& out);
PixelBuffer read_box(Reader& reader, const Box& box, MemoryPool& pool);

// Calls `visit` with boxes of whole rows that cover all frames in file order, each small enough for
// the cache to help, and for `copies` of it at 8 bytes a value to fit in `memory`. With a `grain`,
// such as a store's chunks, the boxes are made of that where they fit, and are then in no file
// order.
void for_each_slab(const ImageInfo& image, Index memory, Index copies,
                   const std::function<void(const Box&)>& visit, Extent grain = {});

// Shows only `box`, with its frames.
std::unique_ptr<Reader> crop(std::unique_ptr<Reader> reader, const Box& box);

enum class Beyond { edge, zero };  // What lies outside a file.

// One frame of `extent`, in which each voxel is the nearest to where `map` puts it.
std::unique_ptr<Reader> sample_nearest(std::unique_ptr<Reader> reader, Extent extent,
                                       const VoxelMap& map, Beyond beyond = Beyond::edge);

}  // namespace gpuimg
