#include "core/flow/windows.hpp"

#include <algorithm>

#include "core/io/box_io.hpp"

namespace gpuimg {
namespace {

// What a row of blocks lies in, or for deep blocks all of one depth.
Extent layer_of(Extent whole, Extent block) {
  return {whole.x, block.z == 1 ? block.y : whole.y, block.z};
}

Index rows_to_hold(Extent whole, const Demand& demand) {
  if (demand.order != Order::wrapping) return layer_of(whole, demand.block).rows();
  return demand.block.z == 1 ? whole.y : whole.rows();
}

// In which rows move between a window and the file.
Extent slab_for(Extent whole, Extent block) {
  return slab_of(layer_of(whole, block), block.voxels());
}

Cost window_cost(const Workspace& work, const ImageInfo& image, Extent block, Index rows) {
  const Index bytes = image.voxel_bytes();
  return {.host = slab_for(image.extent, block).voxels() * bytes,
          .parked = rows * image.extent.x * bytes,
          .overhead_ms = work.copy_ms(2 * block.voxels() * bytes)};
}

ImageInfo with_extent(const ImageInfo& image, Extent extent) {
  return {.extent = extent, .channels = image.channels, .type = image.type};
}

Pixels reshaped(const Pixels& room, Extent extent) {
  return Pixels::dense(room.data, room.type, room.layout, extent, room.channels);
}

}  // namespace

bool ReadWindow::is_needed(const Reader& reader, const Demand& demand) {
  return !reader.is_random_access() &&
         (demand.order != Order::tiled || !is_contiguous(demand.block, reader.info().extent));
}

Cost ReadWindow::cost(const Workspace& work, const ImageInfo& image, const Demand& demand) {
  return window_cost(work, image, demand.block, rows_to_hold(image.extent, demand));
}

ReadWindow::ReadWindow(Workspace& work, Reader& reader, const Demand& demand)
    : reader_(reader),
      capacity_(rows_to_hold(reader.info().extent, demand)),
      ring_(work.scratch, with_extent(reader.info(), {reader.info().extent.x, capacity_}),
            reader.layout()),
      slab_(work.backend.host_memory(), reader.info().type, reader.layout(),
            slab_for(reader.info().extent, demand.block), reader.info().channels) {}

void ReadWindow::read(const Box& box, const Pixels& out) {
  const Extent whole = reader_.info().extent;
  const Range rows = rows_spanned(box, whole);
  if (rows.size() > capacity_ || box.frames > 1) return read_box(reader_, box, out);
  const Index earliest = std::max(rows.end - capacity_, box.frame * whole.rows());
  if (rows.begin < held_.begin || earliest > held_.end) held_ = {earliest, earliest};
  read_rows_up_to(rows.end);
  for_each_stretch(box, out, &ScratchImage::read);
}

void ReadWindow::read_rows_up_to(Index end) {
  const Extent whole = reader_.info().extent;
  while (held_.end < end) {
    const Index y = held_.end % whole.y, z = held_.end / whole.y % whole.z;
    const Index rows = std::min(end - held_.end, slab_.pixels.extent.rows());
    const Index planes = y == 0 ? std::max<Index>(rows / whole.y, 1) : 1;
    const Box slab{
        {0, whole.x}, {y, std::min(y + rows, whole.y)}, {z, z + planes}, held_.end / whole.rows()};
    const Pixels pixels = reshaped(slab_.pixels, slab.extent());
    reader_.read(slab, pixels);
    for_each_stretch(slab, pixels, &ScratchImage::write);
    held_.end += pixels.extent.rows();
    held_.begin = std::max(held_.begin, held_.end - capacity_);
  }
}

void ReadWindow::for_each_stretch(const Box& box, const Pixels& pixels,
                                  void (ScratchImage::*move)(const Box&, const Pixels&)) {
  const Extent whole = reader_.info().extent;
  for (Index z = 0; z < box.z.size(); ++z) {
    for (Index y = 0; y < box.y.size();) {
      const Index first = (rows_spanned(box, whole).begin + z * whole.y + y) % capacity_;
      const Index count = std::min(box.y.size() - y, capacity_ - first);
      (ring_.*move)({box.x, {first, first + count}, {0, 1}},
                    pixels.crop({z, z + 1}, {y, y + count}));
      y += count;
    }
  }
}

Cost WriteWindow::cost(const Workspace& work, const ImageInfo& image, Extent block) {
  return window_cost(work, image, block, layer_of(image.extent, block).rows());
}

WriteWindow::WriteWindow(Workspace& work, const ImageInfo& image, Writer& writer, Extent block)
    : writer_(writer),
      whole_(image.extent),
      layer_(layer_of(whole_, block)),
      gathered_(work.scratch, with_extent(image, layer_), writer.layout()),
      slab_(work.backend.host_memory(), image.type, writer.layout(), slab_for(whole_, block),
            image.channels) {}

void WriteWindow::write(const Box& box, const Pixels& pixels) {
  const Box layer{{0, whole_.x}, layer_.z == 1 ? box.y : Range{0, whole_.y}, box.z, box.frame};
  gathered_.write(box.within(layer), pixels);
  if (box.x.end < layer.x.end || box.y.end < layer.y.end) return;
  for (const Box& slab : cut(layer.extent(), slab_.pixels.extent, box.frame)) {
    const Pixels rows = reshaped(slab_.pixels, slab.extent());
    gathered_.read(slab, rows);
    writer_.write(slab.moved_by(layer.corner()), rows);
  }
}

}  // namespace gpuimg
