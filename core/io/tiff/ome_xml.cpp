#include "core/io/tiff/ome_xml.hpp"

#include <fmt/core.h>
#include <pugixml.hpp>

#include <map>
#include <set>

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
                             std::optional<std::string>& unit, const Warn& warn) {
  const auto value = described_number(name, node.attribute(name.c_str()).value(), warn);
  const std::string_view own = node.attribute((name + "Unit").c_str()).as_string(default_unit);
  if (!value || own.empty()) return std::nullopt;
  Geometry geometry;
  geometry.spacing[0] = value;
  geometry.unit = own == "reference frame" ? "" : standard_unit(own);
  if (!unit) unit = geometry.unit;
  const auto converted = geometry.in_unit(*unit);
  return converted ? converted->spacing[0] : std::nullopt;
}

Geometry read_geometry(pugi::xml_node pixels, const Warn& warn) {
  Geometry geometry;
  std::optional<std::string> unit;
  for (int axis = 0; axis < 3; ++axis) {
    const auto size = length(pixels, std::string("PhysicalSize") + "XYZ"[axis], "um", unit, warn);
    if (size > 0) geometry.spacing[axis] = size;
  }
  for (const pugi::xml_node plane : children(pixels, "Plane")) {
    const auto is_zero = [&](const char* name) {
      return parse_number<Index>(trim(plane.attribute(name).as_string("0"))) == 0;
    };
    if (!is_zero("TheZ") || !is_zero("TheC") || !is_zero("TheT")) continue;
    for (int axis = 0; axis < 3; ++axis) {
      const auto position = length(plane, std::string("Position") + "XYZ"[axis], "", unit, warn);
      if (!position) continue;
      if (!geometry.origin) geometry.origin.emplace();
      (*geometry.origin)[axis] = *position;
    }
  }
  if (geometry.has_spacing() || geometry.origin) geometry.unit = unit.value_or("");
  geometry.frame_seconds =
      in_seconds(described_number("TimeIncrement", pixels.attribute("TimeIncrement").value(), warn)
                     .value_or(0),
                 pixels.attribute("TimeIncrementUnit").value());
  return geometry;
}

OmeRun read_run(pugi::xml_node data) {
  const pugi::xml_node uuid = child(data, "UUID");
  // NumPlanes is the name in schemas before 2010.
  const Index count = whole_number(data, "NumPlanes", 0, data.attribute("IFD") ? 1 : max_pages);
  return {.file = uuid.attribute("FileName").value(),
          .uuid = std::string(trim(uuid.child_value())),
          .first_page = whole_number(data, "IFD", 0, 0),
          .count = whole_number(data, "PlaneCount", 0, count),
          .channel = whole_number(data, "FirstC", 0, 0),
          .z = whole_number(data, "FirstZ", 0, 0),
          .frame = whole_number(data, "FirstT", 0, 0)};
}

// A Modulo annotation folds a further axis, such as phase or angle, into Z, C or T.
using FoldedAxes = std::multimap<std::string_view, std::string>;  // Warnings by annotation ID.

FoldedAxes read_folded_axes(pugi::xml_node root) {
  FoldedAxes folded;
  for (const pugi::xml_node note :
       children(child(root, "StructuredAnnotations"), "XMLAnnotation")) {
    const pugi::xml_node modulo = child(child(note, "Value"), "Modulo");
    for (const auto& [name, places] :
         {std::pair{"ModuloAlongZ", "z planes"}, std::pair{"ModuloAlongC", "channels"},
          std::pair{"ModuloAlongT", "frames"}}) {
      const pugi::xml_node axis = child(modulo, name);
      if (!axis) continue;
      folded.emplace(note.attribute("ID").value(),
                     fmt::format("it has a further axis ({}), whose steps are read as more {}",
                                 excerpt(axis.attribute("Type").as_string("other")), places));
    }
  }
  return folded;
}

// Files that were written to one folder are still together, wherever that folder is now.
void drop_shared_folder(std::vector<OmeImage>& images) {
  std::set<std::string_view> folders;
  for (const OmeImage& image : images) {
    for (const OmeRun& run : image.runs) {
      if (!run.file.empty()) folders.insert(absolute_folder(run.file));
    }
  }
  if (folders.size() != 1) return;
  const std::size_t length = folders.begin()->size();
  for (OmeImage& image : images) {
    for (OmeRun& run : image.runs) run.file.erase(0, length);
  }
}

OmeImage read_image(pugi::xml_node pixels, const FoldedAxes& folded) {
  OmeImage image;
  const Warn warn = [&](const std::string& text) { image.warnings.push_back(text); };
  for (const pugi::xml_node owner : {pixels.parent(), pixels}) {
    for (const pugi::xml_node reference : children(owner, "AnnotationRef")) {
      const auto [first, last] = folded.equal_range(reference.attribute("ID").value());
      for (auto entry = first; entry != last; ++entry) warn(entry->second);
    }
  }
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
  image.significant_bits =
      parse_number<Index>(trim(pixels.attribute("SignificantBits").value())).value_or(0);
  for (const pugi::xml_node channel : children(pixels, "Channel")) {
    image.channel_names.emplace_back(channel.attribute("Name").value());
  }
  image.geometry = read_geometry(pixels, warn);
  const auto all_data = children(pixels, "TiffData");
  for (const pugi::xml_node data : all_data) {
    // A count of 0 marks a plane that was never stored.
    if (OmeRun run = read_run(data); run.count > 0) image.runs.push_back(std::move(run));
  }
  if (image.runs.empty()) image.runs.push_back({.count = all_data.empty() ? max_pages : 0});
  return image;
}

}  // namespace

bool is_ome_xml(std::string_view text) {
  return trim(text, " \t\r\n\xEF\xBB\xBF").starts_with('<') &&
         (text.find("<OME") != std::string::npos || text.find(":OME ") != std::string::npos);
}

std::string ome_uuid(std::string_view text) {
  // pugixml keeps what it has parsed when the text ends early.
  const std::string_view start = text.substr(0, 1 << 13);
  pugi::xml_document xml;
  xml.load_buffer(start.data(), start.size());
  return std::string(trim(child(xml, "OME").attribute("UUID").value()));
}

std::string_view absolute_folder(std::string_view path) {
  const bool is_absolute = path.starts_with('/') || path.starts_with('\\') || path.find(':') == 1;
  return path.substr(0, is_absolute ? path.find_last_of("/\\") + 1 : 0);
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
  document.uuid = trim(root.attribute("UUID").value());
  document.metadata_file = child(root, "BinaryOnly").attribute("MetadataFile").value();
  document.metadata_uuid = trim(child(root, "BinaryOnly").attribute("UUID").value());
  const FoldedAxes folded = read_folded_axes(root);
  for (const pugi::xml_node image : children(root, "Image")) {
    if (const pugi::xml_node pixels = child(image, "Pixels"))
      document.images.push_back(read_image(pixels, folded));
  }
  drop_shared_folder(document.images);
  return document;
}

}  // namespace gpuimg
