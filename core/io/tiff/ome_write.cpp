#include <fmt/core.h>

#include <algorithm>

#include "core/io/header_text.hpp"
#include "core/io/tiff/ome_xml.hpp"

namespace gpuimg {
namespace {

// TIFF asks for ASCII, so all else becomes a reference. What XML forbids becomes U+FFFD.
std::string escape_xml(std::string_view text) {
  std::string out;
  for (const unsigned code : code_points(text)) {
    const bool allowed = code == '\t' || code == '\n' || code == '\r' ||
                         (code >= ' ' && code < 0xD800) || (code >= 0xE000 && code < 0xFFFE) ||
                         (code >= 0x10000 && code <= 0x10FFFF);
    const bool plain = code >= ' ' && code <= '~' &&
                       std::string_view("<>&\"").find(static_cast<char>(code)) == std::string::npos;
    out += plain ? std::string(1, static_cast<char>(code))
                 : fmt::format("&#{};", allowed ? code : 0xFFFD);
  }
  return out;
}

std::string attribute(std::string_view name, const auto& value) {
  return fmt::format(" {}=\"{}\"", name, escape_xml(fmt::format("{}", value)));
}

// The schema has a closed list of units.
std::optional<std::string> ome_unit(const std::string& unit) {
  if (unit.empty()) return "pixel";
  if (unit == "um") return "\u00B5m";
  if (unit == "angstrom") return "\u00C5";
  if (unit == "inch") return "in";
  for (const char* same : {"km", "m", "dm", "cm", "mm", "nm", "pm", "fm", "ft"}) {
    if (unit == same) return unit;
  }
  return std::nullopt;
}

std::string_view ome_type(PixelType type) {
  constexpr std::array<std::string_view, pixel_type_names.size()> names{
      "uint8", "int8", "uint16", "int16", "uint32", "int32", "", "", "", "float", "double"};
  return names.at(static_cast<std::size_t>(type));
}

}  // namespace

bool ome_holds(PixelType type) { return !ome_type(type).empty(); }

std::string ome_description(const ImageInfo& info, std::vector<std::string>& lost) {
  const Geometry& geometry = info.geometry;
  const auto unit = ome_unit(geometry.unit);
  if (!unit && (geometry.has_spacing() || geometry.origin)) lost.emplace_back("the unit of length");
  const auto length = [&](const std::string& name, int axis, double value) {
    return attribute(name + "XYZ"[axis], value) +
           attribute(name + "XYZ"[axis] + "Unit", unit.value_or("pixel"));
  };
  const Index samples = info.colour == ColourModel::none ? 1 : info.channels;
  const Index channels = info.channels / samples;
  // The schema has no word for the other types. Readers of TIFF go by the pages' own tags.
  const std::string_view type = ome_holds(info.type)          ? ome_type(info.type)
                                : info.type == PixelType::f16 ? "float16"
                                : is_unsigned(info.type)      ? "uint64"
                                                              : "int64";

  std::string xml =
      R"(<?xml version="1.0" encoding="UTF-8"?>)"
      R"(<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" Creator="gpuimg">)"
      R"(<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" BigEndian="false")";
  xml += attribute("Type", type) + attribute("SizeX", info.extent.x) +
         attribute("SizeY", info.extent.y) + attribute("SizeZ", info.extent.z) +
         attribute("SizeC", info.channels) + attribute("SizeT", info.frames);
  if (samples > 1) xml += attribute("Interleaved", "true");
  for (int axis = 0; axis < 3; ++axis) {
    if (geometry.spacing[axis]) xml += length("PhysicalSize", axis, *geometry.spacing[axis]);
  }
  if (geometry.frame_seconds) {
    xml +=
        attribute("TimeIncrement", *geometry.frame_seconds) + attribute("TimeIncrementUnit", "s");
  }
  xml += ">";
  for (Index channel = 0; channel < channels; ++channel) {
    xml += "<Channel" + attribute("ID", fmt::format("Channel:0:{}", channel)) +
           attribute("SamplesPerPixel", samples);
    if (samples == 1 && channel < std::ssize(info.channel_names) &&
        !info.channel_names[channel].empty()) {
      xml += attribute("Name", info.channel_names[channel]);
    }
    xml += "/>";
  }
  xml += "<TiffData IFD=\"0\"" + attribute("PlaneCount", channels * info.extent.z * info.frames) +
         "/>";
  if (geometry.origin) {
    xml += R"(<Plane TheZ="0" TheC="0" TheT="0")";
    for (int axis = 0; axis < 3; ++axis) xml += length("Position", axis, (*geometry.origin)[axis]);
    xml += "/>";
  }
  return xml + "</Pixels></Image></OME>";
}

}  // namespace gpuimg
