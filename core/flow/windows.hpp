#pragma once

#include "core/flow/planner.hpp"

namespace gpuimg {

// Many formats are read or written only in file order. A window holds the rows that the blocks in
// hand lie in, as they are stored, so that each is decoded or encoded once.

// Gives boxes from a ring of the rows that were read last.
class ReadWindow {
 public:
  static bool is_needed(const Reader& reader, const Demand& demand);
  static Cost cost(const Workspace& work, const ImageInfo& image, const Demand& demand);

  ReadWindow(Workspace& work, Reader& reader, const Demand& demand);

  // Any order of boxes gives the right values.
  void read(const Box& box, const Pixels& out);

 private:
  void read_rows_up_to(Index end);
  // Calls move(box in the ring, its pixels) for each stretch of rows.
  void for_each_stretch(const Box& box, const Pixels& pixels,
                        void (ScratchImage::*move)(const Box&, const Pixels&));

  Reader& reader_;
  Index capacity_;  // In rows.
  ScratchImage ring_;
  PixelBuffer slab_;
  Range held_;  // Rows, counted through all planes and frames.
};

// Gathers boxes until they make whole rows or planes.
class WriteWindow {
 public:
  static Cost cost(const Workspace& work, const ImageInfo& image, Extent block);

  WriteWindow(Workspace& work, const ImageInfo& image, Writer& writer, Extent block);

  // The boxes come as cut() lists them.
  void write(const Box& box, const Pixels& pixels);

 private:
  Writer& writer_;
  Extent whole_, layer_;
  ScratchImage gathered_;
  PixelBuffer slab_;
};

// The rows from the first voxel of `box` to its last, counted through all planes and frames.
constexpr Range rows_spanned(const Box& box, Extent whole) {
  const auto row = [&](Index frame, Index z) { return (frame * whole.z + z) * whole.y; };
  return {row(box.frame, box.z.begin) + box.y.begin,
          row(box.frame + box.frames - 1, box.z.end - 1) + box.y.end};
}

}  // namespace gpuimg
