#include "core/io/box_io.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <utility>
#include <vector>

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
  NearestReader(std::unique_ptr<Reader> file, Extent extent, const VoxelMap& map)
      : RegriddedReader(std::move(file), extent) {
    for (int axis = 0; axis < 3; ++axis) {
      for (Index i = 0; i < extent[axis]; ++i) {
        const double place = map.origin[axis] + real(i) * map.steps[axis][axis];
        nearest_[axis].push_back(
            std::clamp<Index>(std::llround(place), 0, file_->info().extent[axis] - 1));
      }
    }
  }

  void read(const Box& box, const Pixels& out) override {
    const auto& [xs, ys, zs] = nearest_;
    const Range columns{xs[box.x.begin], xs[box.x.end - 1] + 1};
    MemoryPool pool(0);
    const PixelBuffer row(pool, out.type, out.layout, {columns.size()}, out.channels);
    Box held;
    for (Index i = 0; i < out.extent.rows(); ++i) {
      const Index y = i % out.extent.y, z = i / out.extent.y;
      const Box source =
          Box{columns, {0, 1}, {0, 1}}.moved_by({0, ys[box.y.begin + y], zs[box.z.begin + z]});
      if (std::exchange(held, source) != source) file_->read(source, row.pixels);
      for (Index channel = 0; channel < out.channels; ++channel) {
        for (Index x = 0; x < out.extent.x; ++x) {
          std::copy_n(row.pixels.at(channel, {xs[box.x.begin + x] - columns.begin}),
                      size_of(out.type), out.at(channel, {x, y, z}));
        }
      }
    }
  }

 private:
  std::array<std::vector<Index>, 3> nearest_;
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
                                       const VoxelMap& map) {
  return std::make_unique<NearestReader>(std::move(reader), extent, map);
}

}  // namespace gpuimg
