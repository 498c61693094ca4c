#include "core/pipeline/slab_io.hpp"

#include <algorithm>

#include "core/pipeline/slab_plan.hpp"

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

PixelBuffer read_slab(Reader& reader, const Slab& slab, MemoryPool& pool) {
  const ImageInfo& image = reader.info();
  PixelBuffer buffer(pool, image.type, reader.layout(), slab.extent(image.extent.x),
                     image.channels);
  for_each_stretch(slab.z, image.extent.z, [&](Range z, Range to_z) {
    for_each_stretch(slab.y, image.extent.y, [&](Range y, Range to_y) {
      reader.read({slab.frame, z, y}, buffer.pixels.crop(to_z, to_y));
    });
  });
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
