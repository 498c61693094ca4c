#pragma once

#include <string>
#include <vector>

#include "core/image/points.hpp"
#include "core/io/image_io.hpp"
#include "core/preview/preview.hpp"

namespace gpuimg {

// The preview of a search's first frame: the whole of it from each side, the scores, and a few
// single planes at full resolution.
class PointPicture {
 public:
  // `channel` may be `luma`, and `radius` is in voxels. With `is_dark`, projections show the least
  // value of each ray rather than the largest.
  PointPicture(const ImageInfo& image, Index channel, Vector3 radius, bool is_dark, bool per_plane);

  // Gathers the projections while the blocks go by. They overlap, and may come more than once.
  void add(const Box& box, const Pixels& pixels);

  // Reads the single planes, since only the points tell which are worth a look.
  Canvas draw(Reader& reader, const Points& points, const DroppedPeaks& dropped) const;

 private:
  // A part of the image, seen along one axis.
  struct Section {
    int across = 0, down = 1;
    Box box;
    Extent cells;               // As kept, along each of the image's axes.
    Extent pixels;              // As drawn.
    std::vector<float> values;  // By cell, times sign_.
  };

  Section section(int across, int down, const Box& box, double longest_side) const;
  Index cell_of(Index voxel, int axis) const { return voxel * cells_[axis] / extent_[axis]; }
  std::vector<Section> read_details(Reader& reader, const Points& points) const;
  DisplayRange range_of(std::span<const Section> sections) const;
  Canvas shade(const Section& section, DisplayRange range) const;
  void mark(const Section& section, const Points& points, Canvas& picture) const;

  Extent extent_, cells_;
  Index channel_;
  Vector3 radius_, voxel_size_;
  float sign_;
  bool per_plane_, has_frames_;
  std::vector<Section> projections_;  // xy; for a volume also xz and zy.
};

}  // namespace gpuimg
