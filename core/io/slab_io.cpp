#include "core/io/slab_io.hpp"

#include <algorithm>

#include "core/image/slab_plan.hpp"

namespace gpuimg {
namespace {

// Calls visit(part of the image, its place in the range) for each stretch between wraps.
template <class Visit>
void for_each_stretch(Range range, Index length, Visit visit) {
  for (Index done = 0; done < range.size();) {
    const Index first = modulo(range.begin + done, length);
    const Index count = std::min(range.size() - done, length - first);
    visit(Range{first, first + count}, Range{done, done + count});
    done += count;
  }
}

}  // namespace

PixelBuffer make_slab_buffer(const Reader& reader, const Slab& slab, MemoryPool& pool) {
  const ImageInfo& image = reader.info();
  return {pool, image.type, reader.layout(), slab.extent(image.extent.x), image.channels};
}

void read_slab(Reader& reader, const Slab& slab, const Pixels& out) {
  const ImageInfo& image = reader.info();
  for_each_stretch(slab.z, image.extent.z, [&](Range z, Range to_z) {
    for_each_stretch(slab.y, image.extent.y, [&](Range y, Range to_y) {
      reader.read({slab.frame, z, y}, out.crop(to_z, to_y));
    });
  });
}

PixelBuffer read_slab(Reader& reader, const Slab& slab, MemoryPool& pool) {
  PixelBuffer buffer = make_slab_buffer(reader, slab, pool);
  read_slab(reader, slab, buffer.pixels);
  return buffer;
}

void for_each_slab(const ImageInfo& image, Index memory, Index copies,
                   const std::function<void(const Slab&)>& visit) {
  constexpr Index comfortable = Index{16} << 20;
  const SlabPlan plan(image.extent, [&](Extent slab) {
    return slab.voxels() * image.channels * 8 * copies <= memory &&
           (slab.z == 1 || slab.voxels() * voxel_bytes(image) <= comfortable);
  });
  for (Index frame = 0; frame < image.frames; ++frame) {
    for (Index i = 0; i < plan.count(); ++i) visit(plan.slab(frame, i));
  }
}

}  // namespace gpuimg
