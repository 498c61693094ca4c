#include "core/io/limits.hpp"

#include <fmt/core.h>

#include "core/base/error.hpp"

namespace gpuimg {

void check_limits(const ImageInfo& info) {
  struct Axis {
    const char* name;
    Index size, limit;
  };
  Index values = 1;
  for (const Axis& axis : {Axis{"voxels along x", info.extent.x, max_axis_voxels},
                           Axis{"voxels along y", info.extent.y, max_axis_voxels},
                           Axis{"voxels along z", info.extent.z, max_axis_voxels},
                           Axis{"channels", info.channels, max_channels},
                           Axis{"frames", info.frames, max_axis_voxels}}) {
    if (axis.size < 1 || axis.size > axis.limit) {
      throw Error(fmt::format("the image has {} {}, outside the limits of 1 to {}; check its sizes",
                              axis.size, axis.name, axis.limit));
    }
    if (axis.size > max_values / values) {
      throw Error(fmt::format("an image of {} is over the limit of 2^48 values; check its sizes",
                              to_string(info.extent)));
    }
    values *= axis.size;
  }
}

Index stored_bytes(const ImageInfo& info) {
  check_limits(info);
  return info.extent.voxels() * info.channels * info.frames * size_of(info.type);
}

}  // namespace gpuimg
