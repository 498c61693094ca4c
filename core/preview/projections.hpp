#pragma once

#include <vector>

#include "core/image/points.hpp"
#include "core/preview/preview.hpp"

namespace gpuimg {

// A picture, or a volume seen along each axis, gathered while the blocks go by.
class Projections {
 public:
  // With `dark`, each ray shows its smallest value rather than its largest.
  Projections(const ImageInfo& image, bool dark);

  // `channel` may be `luma`. Boxes overlap, and may come more than once.
  void add(const Box& box, const Pixels& pixels, Index channel);

  // The first frame, with a ring of `radius` voxels round each of its points. Of more points than
  // a picture can show, only the first get one.
  Canvas draw(const Points& points, Vector3 radius) const;

 private:
  struct Projection {
    int across, down;          // Axes of the image.
    std::vector<float> peaks;  // By cell: the largest finite value times sign_.
  };

  Index cell_of(Index voxel, int axis) const { return voxel * cells_[axis] / extent_[axis]; }
  Panel shade(const Projection& projection) const;
  void draw_rings(const Projection& projection, const Points& points, Vector3 radius,
                  Canvas& picture) const;

  Extent extent_;
  Extent pixels_;  // As drawn.
  Extent cells_;   // As kept: no finer than either the voxels or the pixels.
  float sign_;
  bool has_frames_;
  std::vector<Projection> projections_;  // xy; for a volume also xz and zy.
};

}  // namespace gpuimg
