#pragma once

#include <vector>

#include "core/image/pixels.hpp"
#include "core/image/sample_stride.hpp"

namespace gpuimg {

// Up to a million evenly spread voxels of the first frame, kept while the slabs go by.
class SparseCopy {
 public:
  explicit SparseCopy(Extent extent) : extent_(extent), stride_(sample_stride(extent, 1 << 20)) {}

  // `grey` is one float32 channel.
  void add(const Slab& slab, const Pixels& grey) {
    values_.resize(ceil_div(extent_.voxels(), stride_));
    for (Index row = 0; slab.frame == 0 && row < grey.extent.rows(); ++row) {
      const Index y = row % grey.extent.y, z = row / grey.extent.y;
      const Index start = ((slab.z.begin + z) * extent_.y + slab.y.begin + y) * extent_.x;
      const auto* values = reinterpret_cast<const float*>(grey.row(0, z, y));
      for (Index x = modulo(-start, stride_); x < extent_.x; x += stride_)
        values_[(start + x) / stride_] = values[x];
    }
  }

  const std::vector<float>& values() const { return values_; }  // Empty if it saw none.

 private:
  Extent extent_;
  Index stride_;
  std::vector<float> values_;
};

}  // namespace gpuimg
