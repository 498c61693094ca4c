#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/image/points.hpp"
#include "core/io/image_io.hpp"

namespace gpuimg {

// From the voxels of `image` to those of `overlay`, which may be on any grid. Warns where the
// headers leave it in doubt, and throws Error where the two do not overlap.
VoxelMap place_overlay(const ImageInfo& image, const ImageInfo& overlay, const std::string& input,
                       const Warn& warn);

// A mask or an image of labels, which is looked up at the points of an input.
class Overlay {
 public:
  enum class Kind { mask, labels };

  // All of this throws FileError.
  Overlay(std::string path, Kind kind, const std::string& input, const ImageInfo& file,
          bool is_stack, const Warn& warn);

  // At the nearest voxels to places in the input file: the label, or 1 where a mask is above 0.
  // Beyond the overlay it is 0.
  std::vector<Index> at(const Points& points);

 private:
  const Pixels& slab(const Box& box);
  void require_whole_numbers();
  Index value_at(const Pixels& pixels, Offset voxel) const;

  std::string path_;
  Kind kind_;
  std::unique_ptr<Reader> reader_;
  VoxelMap map_;
  Extent slab_;
  MemoryPool memory_{0};
  std::optional<std::pair<Box, PixelBuffer>> held_;
};

}  // namespace gpuimg
