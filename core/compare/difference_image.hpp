#pragma once

#include "core/base/memory.hpp"
#include "core/io/image_io.hpp"

namespace gpuimg {

// Writes differences as they are where the format has floats. In any other, it writes one grey
// picture of the largest difference at each x and y, with `largest` as white.
class DifferenceImage {
 public:
  DifferenceImage(const std::filesystem::path& path, ImageInfo image, double largest);

  void add(const Box& slab, const Pixels& differences, MemoryPool& pool);  // Planar f64.
  void finish();
  Extent grain() const { return grain_; }  // What the slabs must be made of.

 private:
  ImageInfo image_;
  Extent grain_;
  double largest_;
  std::vector<std::uint8_t> projection_;  // Empty for floats.
  StagedFiles files_;
  std::unique_ptr<Writer> writer_;
};

}  // namespace gpuimg
