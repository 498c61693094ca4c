#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

#include "core/image/image_info.hpp"

namespace gpuimg {

// Reads any box of an interleaved picture with a decoder that only gives whole rows.
inline void read_through_rows(const ImageInfo& info, const Box& box, const Pixels& out,
                              const std::function<void(Range rows, std::byte* to)>& decode) {
  if (box.x.size() == info.extent.x) return decode(box.y, out.data);
  const Extent band = slab_of({info.extent.x, box.y.size(), 1}, 1 << 18);
  const HostMemory memory = allocate_host(band.voxels() * info.voxel_bytes());
  const Pixels rows = Pixels::dense(memory.get(), out.type, out.layout, band, out.channels);
  for (Index y = 0; y < box.y.size(); y += band.y) {
    const Range part{y, std::min(y + band.y, box.y.size())};
    decode(part.moved_by(box.y.begin), rows.data);
    copy_pixels(rows, {box.x.begin, 0, 0}, out.crop({0, 1}, part));
  }
}

}  // namespace gpuimg
