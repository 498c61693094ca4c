#include "core/image/image_info.hpp"

#include <fmt/core.h>

namespace gpuimg {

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
