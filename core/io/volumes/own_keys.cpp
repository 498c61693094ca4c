#include "core/io/volumes/own_keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/io/limits.hpp"

namespace gpuimg {
namespace {

constexpr Index version = 1;
constexpr std::string_view version_key = "gpuimg_version";
constexpr std::string_view unknown_spacing_key = "gpuimg_unknown_spacing";  // Letters of "xyzt".
constexpr std::string_view unit_key = "gpuimg_unit";
constexpr std::string_view world_key = "gpuimg_world";
constexpr std::array<std::string_view, 3> world_names{"unknown", "ras", "lps"};  // By World.

struct ColourKey {
  ColourModel colour;
  Index channels;
  std::string_view name;
};
constexpr std::array<ColourKey, 3> colour_keys{{{ColourModel::grey_alpha, 2, "gpuimg_grey_alpha"},
                                                {ColourModel::rgb, 3, "gpuimg_rgb"},
                                                {ColourModel::rgba, 4, "gpuimg_rgba"}}};

std::string channel_key(Index channel) { return fmt::format("gpuimg_channel_{}", channel); }

std::string axes_without_step(const ImageInfo& info) {
  std::string letters;
  for (int axis = 0; axis < 3; ++axis) {
    if (!info.geometry.spacing.at(axis)) letters += "xyz"[axis];
  }
  if (info.frames > 1 && !info.geometry.frame_seconds) letters += 't';
  return letters;
}

void forget_placeholder_steps(std::string_view letters, Geometry& geometry) {
  // A program that sets a real step may copy our key along, so only a step of 1 is dropped.
  const auto forget = [&](char letter, std::optional<double>& step) {
    if (std::ranges::count(letters, letter) > 0 && step && std::abs(*step - 1) < 1e-5) step.reset();
  };
  for (int axis = 0; axis < 3; ++axis) forget("xyz"[axis], geometry.spacing.at(axis));
  forget('t', geometry.frame_seconds);
}

}  // namespace

std::string format_own_keys(const ImageInfo& info, const Implied& implied, std::string_view sign) {
  std::string text;
  const auto add = [&](std::string_view key, std::string_view value) {
    if (!value.empty()) text += fmt::format("{}{}{}\n", key, sign, escape_line(value));
  };
  const Geometry& geometry = info.geometry;
  add(version_key, std::to_string(version));
  if (implied.steps) add(unknown_spacing_key, axes_without_step(info));
  if (geometry.unit != implied.unit) add(unit_key, geometry.unit.empty() ? "none" : geometry.unit);
  if (geometry.world != implied.world) {
    add(world_key, world_names.at(static_cast<std::size_t>(geometry.world)));
  }
  for (const ColourKey& key : colour_keys) {
    if (info.colour == key.colour && implied.colour != key.colour) add(key.name, "1");
  }
  for (Index channel = 0; channel < std::ssize(info.channel_names); ++channel) {
    add(channel_key(channel), info.channel_names[channel]);
  }
  return text;
}

bool has_own_keys(const HeaderFields& keys) { return keys.has(version_key); }

void apply_own_keys(const HeaderFields& keys, ImageInfo& info) {
  if (const Index found = keys.integer(version_key, version); found > version) {
    throw Error(fmt::format("the header has {} {}, but this program reads up to {}; update gpuimg",
                            version_key, found, version));
  }
  check_limits(info);
  Geometry& geometry = info.geometry;
  forget_placeholder_steps(keys.text(unknown_spacing_key), geometry);
  if (keys.has(unit_key)) geometry.unit = standard_unit(unescape_line(keys.text(unit_key)));
  const auto* const world = std::ranges::find(world_names, keys.text(world_key));
  if (world != world_names.end()) geometry.world = static_cast<World>(world - world_names.begin());
  for (const ColourKey& key : colour_keys) {
    if (info.channels == key.channels && keys.has(key.name)) info.colour = key.colour;
  }
  for (Index channel = 0; channel < info.channels; ++channel) {
    if (!keys.has(channel_key(channel))) continue;
    info.channel_names.resize(info.channels);
    info.channel_names[channel] = unescape_line(keys.text(channel_key(channel)));
  }
}

}  // namespace gpuimg
