#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "core/io/volumes/nrrd_header.hpp"
#include "core/io/volumes/own_keys.hpp"
#include "core/io/volumes/placement.hpp"

namespace gpuimg {
namespace {

// One axis's entry in each of the fields that list the axes.
struct AxisEntries {
  std::string size, kind, direction = "none", spacing = "nan", unit = "\"\"";
};

std::string format_vector(std::vector<double> vector, double scale = 1) {
  for (double& part : vector) part *= scale;
  return fmt::format("({})", fmt::join(vector, ","));
}

// Without the channels.
std::vector<AxisEntries> domain_axes(const ImageInfo& info, int dimensions) {
  const Geometry& geometry = info.geometry;
  std::string unit = escape_line(geometry.unit);
  std::erase(unit, '"');
  const auto sizes = sizes_of(info, dimensions);
  const auto steps = steps_of(geometry, dimensions);
  std::vector<AxisEntries> axes;
  for (int axis = 0; axis < dimensions; ++axis) {
    const bool is_time = axis == 3;
    const auto& step = is_time ? geometry.frame_seconds : geometry.spacing.at(axis);
    axes.push_back({std::to_string(sizes[axis]), is_time ? "time" : "domain",
                    format_vector(direction_of(geometry, axis, dimensions), steps[axis]),
                    fmt::format("{}", step.value_or(NAN)),
                    fmt::format("\"{}\"", is_time ? "s" : unit)});
  }
  return axes;
}

std::string format_field(std::string_view name, const std::vector<AxisEntries>& axes,
                         std::string AxisEntries::*entry) {
  std::string text = fmt::format("{}:", name);
  for (const AxisEntries& axis : axes) text += " " + axis.*entry;
  return text + "\n";
}

// ITK wants a dimension of the space for each axis but the channels, so time is part of it.
std::string format_space(World world, int dimensions) {
  if (world == World::unknown) return fmt::format("space dimension: {}\n", dimensions);
  return fmt::format("space: {}{}\n",
                     world == World::lps ? "left-posterior-superior" : "right-anterior-superior",
                     dimensions == 4 ? "-time" : "");
}

}  // namespace

std::string format_nrrd_header(const ImageInfo& info, const NrrdStorage& storage) {
  const Geometry& geometry = info.geometry;
  Implied implied{
      // NRRD allows either a place in a space, or bare spacings.
      .steps = geometry.origin || geometry.directions || geometry.world != World::unknown,
      .world = storage.dimensions > 2 ? geometry.world : World::unknown,
      .unit = geometry.unit,
      .colour = info.colour == ColourModel::grey_alpha ? ColourModel::none : info.colour};
  const auto domain = domain_axes(info, storage.dimensions);
  auto axes = domain;
  if (info.channels > 1) {
    axes.insert(axes.begin() + (storage.channels_first ? 0 : 3),
                {std::to_string(info.channels), info.colour == ColourModel::rgb    ? "RGB-color"
                                                : info.colour == ColourModel::rgba ? "RGBA-color"
                                                : storage.channels_first           ? "vector"
                                                                                   : "list"});
  }

  const std::string_view spellings = nrrd_type_spellings.at(static_cast<std::size_t>(info.type));
  std::string text = fmt::format("NRRD0004\ntype: {}\ndimension: {}\n",
                                 spellings.substr(0, spellings.find('|')), axes.size());
  text += format_field("sizes", axes, &AxisEntries::size);
  text += format_field("kinds", axes, &AxisEntries::kind);
  text += fmt::format("endian: little\nencoding: {}\n", storage.gzip ? "gzip" : "raw");
  if (info.type == PixelType::f16) text += fmt::format("block size: 2\n{}:=1\n", nrrd_half_key);
  const bool has_units = !geometry.unit.empty() || (info.frames > 1 && geometry.frame_seconds);
  if (implied.steps) {
    text += format_space(implied.world, storage.dimensions);
    text += format_field("space directions", axes, &AxisEntries::direction);
    if (has_units) text += format_field("space units", domain, &AxisEntries::unit);
    if (geometry.origin) {
      text += "space origin: " + format_vector(origin_of(geometry, storage.dimensions)) + "\n";
    }
  } else {
    if (geometry.has_spacing() || geometry.frame_seconds) {
      text += format_field("spacings", axes, &AxisEntries::spacing);
    }
    if (has_units) text += format_field("units", axes, &AxisEntries::unit);
  }
  // ITK saves four dimensions without the space's name, but with our keys. So a key repeats it.
  if (storage.dimensions == 4 && implied.world == World::lps) implied.world = World::unknown;
  text += format_own_keys(info, implied, ":=");
  if (storage.data_file.empty()) return text + "\n";
  return text + fmt::format("data file: {}\n", data_file_entry(storage.data_file));
}

}  // namespace gpuimg
