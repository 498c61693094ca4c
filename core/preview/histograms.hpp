#pragma once

#include <vector>

#include "core/image/points.hpp"
#include "core/preview/preview.hpp"

namespace gpuimg {

// Up to a million evenly spread voxels of the first frame, kept while the blocks go by.
class SparseCopy {
 public:
  explicit SparseCopy(Extent extent) : extent_(extent), stride_(sample_stride(extent, 1 << 20)) {}

  // `grey` is one float32 channel.
  void add(const Box& box, const Pixels& grey) {
    values_.resize(ceil_div(extent_.voxels(), stride_));
    for (Index row = 0; box.frame == 0 && row < grey.extent.rows(); ++row) {
      const Index y = row % grey.extent.y, z = row / grey.extent.y;
      const Index start =
          ((box.z.begin + z) * extent_.y + box.y.begin + y) * extent_.x + box.x.begin;
      const auto* values = reinterpret_cast<const float*>(grey.row(0, z, y));
      for (Index x = modulo(-start, stride_); x < grey.extent.x; x += stride_)
        values_[(start + x) / stride_] = values[x];
    }
  }

  const std::vector<float>& values() const { return values_; }  // Empty if it saw none.

 private:
  Extent extent_;
  Index stride_;
  std::vector<float> values_;
};

// Both images on one scale, the first in grey and the second in colour. They are of what is above
// 0 in `mask`, or where that is empty, of what is brighter than half of the mean.
Panel histogram_panel(const SparseCopy& image, const SparseCopy& result,
                      const std::vector<float>& mask);

// The scores of a search's peaks, with its threshold.
Panel score_panel(const std::vector<float>& kept, const DroppedPeaks& dropped);

}  // namespace gpuimg
