#pragma once

#include <vector>

#include "core/image/image_info.hpp"
#include "core/preview/canvas.hpp"
#include "core/preview/display_range.hpp"

namespace gpuimg {

// The middle plane of the first frame, averaged down while the blocks go by. A spectrum keeps the
// logarithm of each cell's peak instead, so that a thin spike stays in sight.
class Thumbnail {
 public:
  static constexpr Index longest_side = 640;

  // Shows colour where `channels` is a colour picture's, and else the first of them.
  Thumbnail(const ImageInfo& image, Range channels, Look look = Look::picture,
            Index side = longest_side);

  void add(const Box& box, const Pixels& pixels);

  // For a thumbnail of one float32 plane: takes `channel`, which may be `luma`, of the first plane.
  void add_grey(const Box& box, const Pixels& pixels, Index channel);

  Index plane() const { return extent_.z / 2; }
  bool is_of_volume() const { return extent_.z > 1; }
  Look look() const { return look_; }
  // Pixels that draw() gives to one of the image's.
  double scale() const { return static_cast<double>(zoom_) / static_cast<double>(shrink_); }
  DisplayRange range() const;
  Canvas draw(DisplayRange range) const;

 private:
  double mean(Index cell) const { return sums_[cell] / static_cast<double>(counts_[cell]); }
  std::vector<Offset> spikes(DisplayRange range) const;

  Extent extent_;
  Range channels_;
  Look look_;
  PixelType type_;
  bool is_photo_;  // 8-bit colour, which shows as it is.
  Index shrink_, width_, height_, zoom_;
  std::vector<double> sums_;  // Of the finite values, by cell and channel.
  std::vector<Index> counts_;
  std::vector<Offset> peak_places_;  // Of a spectrum, by cell and channel.
  std::vector<Index> seen_up_to_;    // For each row, since halos bring voxels again.
};

}  // namespace gpuimg
