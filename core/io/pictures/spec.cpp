#include "core/io/pictures/spec.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/io/header_text.hpp"
#include "core/io/metadata_keys.hpp"
#include "core/io/pictures/photo_blocks.hpp"

namespace gpuimg {
namespace {
using OIIO::TypeDesc;

// By PixelType.
constexpr std::array base_types{TypeDesc::UINT8,  TypeDesc::INT8,   TypeDesc::UINT16,
                                TypeDesc::INT16,  TypeDesc::UINT32, TypeDesc::INT32,
                                TypeDesc::UINT64, TypeDesc::INT64,  TypeDesc::HALF,
                                TypeDesc::FLOAT,  TypeDesc::DOUBLE};

// The key is this and the attribute's name; the value is its type, a newline and its bytes.
constexpr std::string_view attribute_prefix = "picture:";

// Facts about the photograph. The rest describes the old file's encoding, or steers a writer.
bool is_carried(const OIIO::ParamValue& attribute) {
  if (attribute.type().basetype == TypeDesc::STRING && attribute.type().is_array()) return false;
  const std::string_view name = attribute.name().string();
  constexpr std::array<std::string_view, 9> plain_exif{
      "Make",   "Model",     "DateTime", "ExposureTime",    "FNumber",
      "Artist", "Copyright", "Software", "ImageDescription"};
  return name.starts_with("Exif:") || name.starts_with("GPS:") || name.starts_with("IPTC:") ||
         std::ranges::count(plain_exif, name) > 0;
}

void read_attributes(const OIIO::ImageSpec& spec, ImageInfo& info) {
  auto& metadata = info.metadata;
  OIIO::ImageSpec facts;
  for (const OIIO::ParamValue& attribute : spec.extra_attribs) {
    const std::string& name = attribute.name().string();
    const TypeDesc type = attribute.type();
    const auto bytes = [&] {
      return std::string(static_cast<const char*>(attribute.data()), type.size());
    };
    if (name == "ICCProfile") metadata[metadata_key::icc_profile] = bytes();
    if (!is_carried(attribute)) continue;
    metadata[std::string(attribute_prefix) + name] =
        std::string(type.c_str()) + '\n' +
        (type.basetype == TypeDesc::STRING ? attribute.get_string() : bytes());
    facts.extra_attribs.push_back(attribute);
  }
  if (const int orientation = spec.get_int_attribute("Orientation")) {
    metadata[metadata_key::orientation] = std::to_string(orientation);
  }
  encode_photo_blocks(std::move(facts), info);
  const float x = spec.get_float_attribute("XResolution");
  const float y = spec.get_float_attribute("YResolution");
  if (x > 0 && y > 0) {
    const std::string unit = spec.get_string_attribute("ResolutionUnit");
    const float scale = unit == "m" ? 0.01F : 1;
    metadata[metadata_key::resolution_x] = fmt::format("{}", x * scale);
    metadata[metadata_key::resolution_y] = fmt::format("{}", y * scale);
    metadata[metadata_key::resolution_unit] = unit == "in" || unit == "inch" ? "in"
                                              : unit == "cm" || unit == "m"  ? "cm"
                                                                             : "none";
  }
}

void write_attributes(const ImageInfo& info, OIIO::ImageSpec& spec) {
  // Blocks that came with attributes were made from them, and say nothing more.
  const auto is_attribute = [](const auto& entry) {
    return entry.first.starts_with(attribute_prefix);
  };
  if (std::ranges::none_of(info.metadata, is_attribute)) {
    const OIIO::ImageSpec facts = decode_photo_blocks(info);
    for (const OIIO::ParamValue& fact : facts.extra_attribs) {
      if (is_carried(fact)) spec.extra_attribs.add_or_replace(fact);
    }
  }
  for (const auto& [key, value] : info.metadata) {
    if (!key.starts_with(attribute_prefix)) continue;
    const std::string name = key.substr(attribute_prefix.size());
    const auto newline = value.find('\n');
    const TypeDesc type(value.substr(0, newline));
    const std::string bytes = value.substr(newline + 1);
    if (type.basetype == TypeDesc::STRING) {
      spec.attribute(name, bytes);
    } else if (type.size() == bytes.size()) {
      spec.attribute(name, type, bytes.data());
    }
  }
  if (spec.find_attribute("Exif:PixelXDimension")) {
    spec.attribute("Exif:PixelXDimension", spec.width);
    spec.attribute("Exif:PixelYDimension", spec.height);
  }
  if (const auto profile = icc_profile_for(info); !profile.empty()) {
    spec.attribute("ICCProfile", TypeDesc(TypeDesc::UINT8, static_cast<int>(profile.size())),
                   profile.data());
  }
  if (const auto orientation = parse_number<int>(metadata_of(info, metadata_key::orientation))) {
    spec.attribute("Orientation", *orientation);
  }
  const auto x = parse_number<float>(metadata_of(info, metadata_key::resolution_x));
  const auto y = parse_number<float>(metadata_of(info, metadata_key::resolution_y));
  if (x && y) {
    spec.attribute("XResolution", *x);
    spec.attribute("YResolution", *y);
    spec.attribute("ResolutionUnit", std::string(metadata_of(info, metadata_key::resolution_unit)));
  }
}

ColourModel colour_model(const OIIO::ImageSpec& spec) {
  // The GIF plug-in counts its alpha channel from 1.
  const bool ends_in_alpha = spec.alpha_channel >= spec.nchannels - 1;
  if (spec.nchannels == 2 && ends_in_alpha) return ColourModel::grey_alpha;
  if (spec.nchannels < 3 || spec.channel_name(0) != "R" || spec.channel_name(1) != "G" ||
      spec.channel_name(2) != "B") {
    return ColourModel::none;
  }
  if (spec.nchannels == 3) return ColourModel::rgb;
  return spec.nchannels == 4 && ends_in_alpha ? ColourModel::rgba : ColourModel::none;
}

}  // namespace

std::string plugin_name(const Format& format) {
  return std::string(format.extensions.front().substr(1));
}

TypeDesc type_desc(PixelType type) { return base_types.at(static_cast<std::size_t>(type)); }

ImageInfo info_from_spec(const OIIO::ImageSpec& spec) {
  const auto type = std::ranges::find(base_types, spec.format.basetype);
  if (type == base_types.end() || spec.deep || spec.depth > 1) {
    throw Error("it is not a flat picture of numbers; flatten it, or export it as TIFF");
  }
  ImageInfo info{.extent = {spec.width, spec.height},
                 .channels = spec.nchannels,
                 .type = static_cast<PixelType>(type - base_types.begin()),
                 .colour = colour_model(spec)};
  check_limits(info);
  if (info.colour == ColourModel::none && info.channels > 1 &&
      std::ssize(spec.channelnames) == info.channels) {
    info.channel_names = spec.channelnames;
  }
  read_attributes(spec, info);
  return info;
}

OIIO::ImageSpec spec_from_info(const ImageInfo& info) {
  OIIO::ImageSpec spec(static_cast<int>(info.extent.x), static_cast<int>(info.extent.y),
                       static_cast<int>(info.channels), type_desc(info.type));
  if (info.channels == 1) spec.channelnames = {"Y"};
  if (info.colour == ColourModel::grey_alpha) {
    spec.channelnames = {"Y", "A"};
    spec.alpha_channel = 1;
  }
  write_attributes(info, spec);
  return spec;
}

}  // namespace gpuimg
