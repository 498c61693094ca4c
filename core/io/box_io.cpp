#include "core/io/box_io.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "core/base/parallel.hpp"
#include "core/image/visit_type.hpp"

namespace gpuimg {
namespace {

// Another reader's voxels on another grid.
class RegriddedReader : public Reader {
 public:
  const ImageInfo& info() const final { return info_; }
  ChannelLayout layout() const final { return file_->layout(); }
  bool is_random_access() const final { return file_->is_random_access(); }
  std::string_view codec() const final { return file_->codec(); }

 protected:
  RegriddedReader(std::unique_ptr<Reader> file, Extent extent)
      : file_(std::move(file)), info_(file_->info()) {
    info_.extent = extent;
  }

  std::unique_ptr<Reader> file_;
  ImageInfo info_;
};

class CroppedReader final : public RegriddedReader {
 public:
  CroppedReader(std::unique_ptr<Reader> file, const Box& box)
      : RegriddedReader(std::move(file), box.one_frame(0).extent()), box_(box) {
    info_.frames = box.frames;
    info_.skipped_frames = box.frame;
    info_.chunks.skipped_planes += box.z.begin;
    info_.geometry.move_origin_to(box.corner());
  }

  void read(const Box& box, const Pixels& out) override {
    file_->read(box.moved_by(box_.corner()).one_frame(box_.frame), out);
  }

 private:
  Box box_;
};

class NearestReader final : public RegriddedReader {
 public:
  NearestReader(std::unique_ptr<Reader> file, Extent extent, const VoxelMap& map, Beyond beyond)
      : RegriddedReader(std::move(file), extent), map_(map), beyond_(beyond) {}

  void read(const Box& box, const Pixels& out) override { fill(box, box.corner(), out); }

 private:
  // One step beyond the file stands for all that is.
  Offset nearest(Vector3 place) const {
    const Index margin = beyond_ == Beyond::zero ? 1 : 0;
    Offset voxel;
    for (int axis = 0; axis < 3; ++axis)
      voxel[axis] = static_cast<Index>(std::clamp(place[axis] + 1.5, real(1 - margin),
                                                  real(file_->info().extent[axis] + margin))) -
                    1;
    return voxel;
  }

  // The part of the file round the corners of `box`. It may be empty.
  Box source_of(const Box& box) const {
    const Extent whole = file_->info().extent;
    Box source{{whole.x, 0}, {whole.y, 0}, {whole.z, 0}};
    for (int corner = 0; corner < 8; ++corner) {
      const auto at = [&](int axis) {
        return real((corner >> axis & 1) != 0 ? box[axis].end - 1 : box[axis].begin);
      };
      const Offset p = nearest(map_({at(0), at(1), at(2)}));
      for (int axis = 0; axis < 3; ++axis)
        source[axis] = {std::min(source[axis].begin, p[axis]),
                        std::max(source[axis].end, p[axis] + 1)};
    }
    return with_halo(source, {}, whole);
  }

  void fill(const Box& box, Offset corner, const Pixels& out) {
    constexpr Index most_bytes = Index{32} << 20;
    const Box source = source_of(box);
    const bool is_empty = !meet(source, source);
    if (!is_empty && source.extent().voxels() * info_.voxel_bytes() > most_bytes &&
        box.extent() != Extent{}) {
      constexpr std::array axes{2, 1, 0};
      const int axis = *std::ranges::max_element(axes, {}, [&](int own) {
        return box[own].size() * (own == 2 ? 8 : 1) * (box[own].size() > 1 ? 1 : 0);
      });
      Box first = box, second = box;
      first[axis].end = second[axis].begin = box[axis].begin + box[axis].size() / 2;
      fill(first, corner, out);
      return fill(second, corner, out);
    }
    MemoryPool pool(0);
    const PixelBuffer held(pool, out.type, out.layout, is_empty ? Extent{} : source.extent(),
                           out.channels);
    if (!is_empty) file_->read(source, held.pixels);
    visit_type(out.type, [&]<class T>(T) {
      parallel_ranges(box.extent().rows(), 8 * box.x.size(), [&](Range rows) {
        for (Index i = rows.begin; i < rows.end; ++i) {
          const Index y = box.y.begin + i % box.y.size(), z = box.z.begin + i / box.y.size();
          for (Index x = box.x.begin; x < box.x.end; ++x) {
            const Offset p = nearest(map_({real(x), real(y), real(z)}));
            for (Index channel = 0; channel < out.channels; ++channel) {
              *reinterpret_cast<T*>(out.at(channel, {x - corner.x, y - corner.y, z - corner.z})) =
                  !source.holds(p) ? T(0)
                                   : *reinterpret_cast<const T*>(held.pixels.at(
                                         channel, {p.x - source.x.begin, p.y - source.y.begin,
                                                   p.z - source.z.begin}));
            }
          }
        }
      });
    });
  }

  VoxelMap map_;
  Beyond beyond_;
};

}  // namespace

void read_box(Reader& reader, const Box& box, const Pixels& out) {
  for (Index i = 0; i < box.frames; ++i)
    reader.read(box.one_frame(i), out.planes(box.planes_of_frame(i)));
}

PixelBuffer read_box(Reader& reader, const Box& box, MemoryPool& pool) {
  PixelBuffer buffer(pool, reader.info().type, reader.layout(), box.extent(),
                     reader.info().channels);
  read_box(reader, box, buffer.pixels);
  return buffer;
}

void for_each_slab(const ImageInfo& image, Index memory, Index copies,
                   const std::function<void(const Box&)>& visit, Extent grain) {
  constexpr Index comfortable = Index{16} << 20;
  const Extent whole = image.extent;
  const Index fitting = memory / (image.channels * 8 * copies);
  if (fitting < whole.x) throw OverMemoryLimit("not even one row fits in memory; raise --memory");
  Extent slab = slab_of(
      whole, std::min(fitting, std::max(comfortable / image.voxel_bytes(), whole.x * whole.y)));
  if (grain != Extent{}) {
    const Index rows = fitting / whole.x, least_height = std::min({grain.y, whole.y, rows});
    slab.z = std::min({grain.z, whole.z, rows / least_height});
    const Index height =
        std::min(rows, std::max<Index>(4 * comfortable / image.voxel_bytes() / whole.x, 1)) /
        slab.z;
    slab.y = height >= whole.y ? whole.y : std::max(height - height % least_height, least_height);
  }
  for (Index frame = 0; frame < image.frames; ++frame)
    std::ranges::for_each(cut(whole, slab, frame), visit);
}

std::unique_ptr<Reader> crop(std::unique_ptr<Reader> reader, const Box& box) {
  if (box.extent() == Extent{reader->info().extent.x, reader->info().extent.y,
                             reader->info().extent.z * reader->info().frames})
    return reader;
  return std::make_unique<CroppedReader>(std::move(reader), box);
}

std::unique_ptr<Reader> sample_nearest(std::unique_ptr<Reader> reader, Extent extent,
                                       const VoxelMap& map, Beyond beyond) {
  return std::make_unique<NearestReader>(std::move(reader), extent, map, beyond);
}

}  // namespace gpuimg
