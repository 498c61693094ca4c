#include "core/io/tiff/ome_xml.hpp"

#include <fmt/core.h>

#include <pugixml.hpp>

#include "core/io/header_text.hpp"
#include "core/io/limits.hpp"
#include "core/io/time_units.hpp"

namespace gpuimg {
namespace {

// Whatever prefix their namespace has.
std::vector<pugi::xml_node> children(pugi::xml_node parent, std::string_view name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node child : parent) {
    const std::string_view full = child.name();
    if (full.substr(full.find(':') + 1) == name) found.push_back(child);
  }
  return found;
}

pugi::xml_node child(pugi::xml_node parent, std::string_view name) {
  const auto found = children(parent, name);
  return found.empty() ? pugi::xml_node{} : found.front();
}

Index whole_number(pugi::xml_node node, const char* name, Index least,
                   std::optional<Index> otherwise) {
  const pugi::xml_attribute attribute = node.attribute(name);
  const auto value = attribute ? parse_number<Index>(trim(attribute.value())) : otherwise;
  if (value && *value >= least && *value <= max_axis_voxels) return *value;
  throw damaged_file(fmt::format("the OME description has {}=\"{}\", which is out of range", name,
                                 excerpt(attribute.value())));
}

// The length `name` in `unit`. If there is no unit yet, the length's own becomes it.
std::optional<double> length(pugi::xml_node node, const std::string& name, const char* default_unit,
                             std::optional<std::string>& unit) {
  const auto value = parse_number<double>(trim(node.attribute(name.c_str()).value()));
  const std::string_view own = node.attribute((name + "Unit").c_str()).as_string(default_unit);
  if (!value || !std::isfinite(*value) || own.empty()) return std::nullopt;
  Geometry geometry;
  geometry.spacing[0] = value;
  geometry.unit = own == "reference frame" ? "" : standard_unit(own);
  if (!unit) unit = geometry.unit;
  const auto converted = geometry.in_unit(*unit);
  return converted ? converted->spacing[0] : std::nullopt;
}

Geometry read_geometry(pugi::xml_node pixels) {
  Geometry geometry;
  std::optional<std::string> unit;
  for (int axis = 0; axis < 3; ++axis) {
    const auto size = length(pixels, std::string("PhysicalSize") + "XYZ"[axis], "um", unit);
    if (size > 0) geometry.spacing[axis] = size;
  }
  for (const pugi::xml_node plane : children(pixels, "Plane")) {
    const auto is_zero = [&](const char* name) { return plane.attribute(name).as_llong() == 0; };
    if (!is_zero("TheZ") || !is_zero("TheC") || !is_zero("TheT")) continue;
    for (int axis = 0; axis < 3; ++axis) {
      const auto position = length(plane, std::string("Position") + "XYZ"[axis], "", unit);
      if (!position) continue;
      if (!geometry.origin) geometry.origin.emplace();
      (*geometry.origin)[axis] = *position;
    }
  }
  if (geometry.has_spacing() || geometry.origin) geometry.unit = unit.value_or("");
  geometry.frame_seconds =
      in_seconds(parse_number<double>(trim(pixels.attribute("TimeIncrement").value())).value_or(0),
                 pixels.attribute("TimeIncrementUnit").value());
  return geometry;
}

OmeRun read_run(pugi::xml_node data) {
  const pugi::xml_node uuid = child(data, "UUID");
  // NumPlanes is the name in schemas before 2010.
  const Index count = whole_number(data, "NumPlanes", 0, data.attribute("IFD") ? 1 : 0);
  return {.file = uuid.attribute("FileName").value(),
          .uuid = std::string(trim(uuid.child_value())),
          .first_page = whole_number(data, "IFD", 0, 0),
          .count = whole_number(data, "PlaneCount", 0, count),
          .channel = whole_number(data, "FirstC", 0, 0),
          .z = whole_number(data, "FirstZ", 0, 0),
          .frame = whole_number(data, "FirstT", 0, 0)};
}

OmeImage read_image(pugi::xml_node pixels) {
  OmeImage image;
  image.order = pixels.attribute("DimensionOrder").value();
  if (!image.order.starts_with("XY") ||
      !std::ranges::is_permutation(image.order, std::string_view("XYZCT"))) {
    throw damaged_file(fmt::format("the OME description has the unknown DimensionOrder \"{}\"",
                                   excerpt(image.order)));
  }
  image.extent = {whole_number(pixels, "SizeX", 1, {}), whole_number(pixels, "SizeY", 1, {}),
                  whole_number(pixels, "SizeZ", 1, 1)};
  image.channels = whole_number(pixels, "SizeC", 1, 1);
  image.frames = whole_number(pixels, "SizeT", 1, 1);
  image.significant_bits = pixels.attribute("SignificantBits").as_int();
  for (const pugi::xml_node channel : children(pixels, "Channel")) {
    image.channel_names.emplace_back(channel.attribute("Name").value());
  }
  image.geometry = read_geometry(pixels);
  for (const pugi::xml_node data : children(pixels, "TiffData"))
    image.runs.push_back(read_run(data));
  if (image.runs.empty()) image.runs.emplace_back();
  return image;
}

}  // namespace

bool is_ome_xml(std::string_view text) {
  return trim(text, " \t\r\n\xEF\xBB\xBF").starts_with('<') &&
         (text.find("<OME") != std::string::npos || text.find(":OME ") != std::string::npos);
}

OmeDocument parse_ome_xml(std::string_view text) {
  if (std::ssize(text) > max_header_bytes) {
    throw Error("the OME description is over the limit of 64 MiB; export fewer images at a time");
  }
  pugi::xml_document xml;
  if (const auto result = xml.load_buffer(text.data(), text.size()); !result) {
    throw damaged_file(
        fmt::format("the OME description is not valid XML ({})", result.description()));
  }
  const pugi::xml_node root = child(xml, "OME");
  OmeDocument document;
  document.uuid = root.attribute("UUID").value();
  document.metadata_file = child(root, "BinaryOnly").attribute("MetadataFile").value();
  for (const pugi::xml_node image : children(root, "Image")) {
    if (const pugi::xml_node pixels = child(image, "Pixels"))
      document.images.push_back(read_image(pixels));
  }
  return document;
}

}  // namespace gpuimg
