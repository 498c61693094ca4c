#include "core/image/image_info.hpp"

#include <fmt/core.h>

namespace gpuimg {

void Geometry::move_origin_to(Offset voxel) {
  const bool has_spacing = spacing[0] || spacing[1] || spacing[2];
  if (voxel == Offset{} || (!origin && !has_spacing)) return;
  const auto axes = directions.value_or(std::array<Vector3, 3>{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}});
  Vector3 moved = origin.value_or(Vector3{});
  for (int axis = 0; axis < 3; ++axis) {
    const double distance = static_cast<double>(voxel[axis]) * spacing[axis].value_or(1);
    for (int i = 0; i < 3; ++i) moved[i] += distance * axes[axis][i];
  }
  origin = moved;
}

std::string ImageInfo::channel_name(Index channel) const {
  if (is_alpha(channel)) return "alpha";
  if (colour == ColourModel::grey_alpha) return "grey";
  if (colour != ColourModel::none) return std::array{"red", "green", "blue"}.at(channel);
  return channel_names.empty() ? "" : channel_names.at(channel);
}

std::string to_string(Extent extent) {
  return extent.z == 1 ? fmt::format("{}x{}", extent.x, extent.y)
                       : fmt::format("{}x{}x{}", extent.x, extent.y, extent.z);
}

}  // namespace gpuimg
