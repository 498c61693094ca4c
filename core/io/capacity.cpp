#include "core/io/capacity.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/io/metadata_keys.hpp"

namespace gpuimg {

PixelType nearest_type(const Capacity& holds, PixelType wanted) {
  std::vector<PixelType> types = holds.types;
  std::ranges::stable_sort(types, {}, size_of);
  const auto smallest =
      std::ranges::find_if(types, [&](PixelType type) { return holds_all_of(type, wanted); });
  return smallest != types.end() ? *smallest : types.back();
}

void check_capacity(const Format& format, const ImageInfo& info) {
  const Capacity& holds = format.holds;
  const auto refuse = [&](const std::string& what, const std::string& remedy) {
    throw Error(fmt::format("{} cannot hold {}; {}", format.name, what, remedy));
  };
  if (info.frames > holds.frames) {
    refuse(fmt::format("{} frames", info.frames), "write .vol or .npy");
  }
  if (info.extent.z > holds.planes) {
    refuse(fmt::format("a volume of {} planes", info.extent.z),
           info.extent.z > max_pages ? "write .vol or .npy" : "write .tif, .vol or .npy");
  }
  if (std::max(info.extent.x, info.extent.y) > holds.side) {
    refuse(fmt::format("more than {} pixels a side", holds.side), "write .tif");
  }
  if (std::min(info.extent.x, info.extent.y) < holds.least_side) {
    refuse(fmt::format("fewer than {} pixels a side", holds.least_side), "write .png or .tif");
  }
  if (!holds.channels.empty() && std::ranges::count(holds.channels, info.channels) == 0) {
    if (info.channels == 1) refuse("a grey picture", "write .png or .tif");
    refuse(fmt::format("{} channels", info.channels), "write .tif, or pick one with --channel");
  }
  if (std::ranges::count(holds.types, info.type) == 0) {
    refuse(fmt::format("{} values", name_of(info.type)),
           fmt::format("write .tif or .npy, or give --type {}",
                       name_of(nearest_type(holds, info.type))));
  }
}

void warn_of_losses(const Format& format, const ImageInfo& info, const Warn& warn) {
  const Keeps& keeps = format.keeps;
  const Geometry& geometry = info.geometry;
  const std::string_view orientation = metadata_of(info, metadata_key::orientation);
  std::vector<std::string_view> lost;
  if (!keeps.spacing && geometry.has_spacing()) lost.emplace_back("spacing");
  if (!keeps.origin && geometry.is_moved()) lost.emplace_back("origin");
  if (!keeps.directions && geometry.is_turned()) lost.emplace_back("directions of the axes");
  if (!keeps.world && geometry.world != World::unknown)
    lost.emplace_back("anatomical sides (RAS or LPS)");
  if (!keeps.frame_time && geometry.frame_seconds) lost.emplace_back("time between frames");
  if (!keeps.channel_names && info.channel_names.size() > 1) lost.emplace_back("channel names");
  const bool loses_geometry = !lost.empty();
  if (!keeps.colour_profile && !icc_profile_for(info).empty()) lost.emplace_back("colour profile");
  if (!keeps.orientation && !orientation.empty() && orientation != "1") {
    lost.emplace_back("EXIF orientation");
  }
  if (!keeps.min_is_white && info.metadata.contains(metadata_key::min_is_white)) {
    lost.emplace_back("flag that shows 0 as white");
  }
  if (!keeps.value_calibration && info.metadata.contains(metadata_key::imagej_calibration)) {
    lost.emplace_back("value calibration of ImageJ");
  }
  if (const auto left = metadata_of(info, metadata_key::left_behind); !left.empty()) {
    warn(fmt::format("the {} are not carried; keep the input for them", left));
  }
  if (lost.empty()) return;
  warn(fmt::format("{} does not keep the {}; {} does", format.name, fmt::join(lost, ", the "),
                   loses_geometry ? ".nrrd" : ".tif"));
}

}  // namespace gpuimg
