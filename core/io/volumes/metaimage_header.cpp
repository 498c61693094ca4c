#include "core/io/volumes/metaimage_header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/io/volumes/own_keys.hpp"
#include "core/io/volumes/placement.hpp"

namespace gpuimg {
namespace {

struct ElementType {
  std::string_view name;
  PixelType type;
};

// The first name of a type is the one written. MetaImage's long has 32 bits everywhere.
constexpr std::array<ElementType, 12> element_types{{{"MET_UCHAR", PixelType::u8},
                                                     {"MET_CHAR", PixelType::i8},
                                                     {"MET_USHORT", PixelType::u16},
                                                     {"MET_SHORT", PixelType::i16},
                                                     {"MET_UINT", PixelType::u32},
                                                     {"MET_INT", PixelType::i32},
                                                     {"MET_ULONG", PixelType::u32},
                                                     {"MET_LONG", PixelType::i32},
                                                     {"MET_ULONG_LONG", PixelType::u64},
                                                     {"MET_LONG_LONG", PixelType::i64},
                                                     {"MET_FLOAT", PixelType::f32},
                                                     {"MET_DOUBLE", PixelType::f64}}};

constexpr std::string_view data_file_field = "ElementDataFile";  // Always the last.
constexpr const char* assumed_unit = "mm";                       // By ITK.

PixelType parse_type(const HeaderFields& fields) {
  std::string_view name = fields.text("ElementType");
  name = name.substr(0, name.find("_ARRAY"));
  const auto* const found = std::ranges::find(element_types, name, &ElementType::name);
  if (found == element_types.end()) fields.reject("ElementType");
  return found->type;
}

bool parse_flag(const HeaderFields& fields, std::string_view name, bool fallback) {
  if (!fields.has(name)) return fallback;
  const char first = fields.word(name).front();
  if (first == 't' || first == '1') return true;
  if (first != 'f' && first != '0') fields.reject(name);
  return false;
}

void set_sizes(std::vector<Index> sizes, const HeaderFields& fields, ImageInfo& info) {
  while (sizes.size() > 4 && sizes.back() == 1) sizes.pop_back();
  if (sizes.size() > 4) throw Error("it has more axes than x, y, z and time; export a part of it");
  sizes.resize(4, 1);
  info.extent = {sizes[0], sizes[1], sizes[2]};
  info.frames = sizes[3];
  info.channels = fields.integer("ElementNumberOfChannels", 1);
}

Geometry parse_geometry(const HeaderFields& fields, std::size_t dimensions) {
  const auto per_axis = [&](std::initializer_list<std::string_view> names) {
    const std::string_view name = fields.first_of(names), text = fields.text(name);
    // A slice often keeps its volume's three numbers, of which ITK takes two.
    const bool of_volume = dimensions == 2 && words_of(text).size() == 3;
    auto values = fields.numbers<double>(name, of_volume ? 3 : dimensions);
    if (of_volume) values.pop_back();
    return values;
  };
  // Of several synonyms, the one that ITK takes comes first.
  const auto steps = per_axis({"ElementSpacing", "ElementSize"});
  const auto matrix = fields.numbers<double>(
      fields.first_of({"TransformMatrix", "Rotation", "Orientation", "ElementDirection"}),
      dimensions * dimensions);
  Geometry geometry;
  geometry.origin =
      to_vector(per_axis({"ImagePosition", "Origin", "Offset", "Position", "ElementOrigin"}));
  for (int axis = 0; axis < static_cast<int>(std::min<std::size_t>(dimensions, 3)); ++axis) {
    if (!matrix.empty()) {
      set_direction(geometry, axis, std::span(matrix).subspan(axis * dimensions, dimensions));
    }
    if (!steps.empty()) set_step(geometry, axis, steps[axis]);
  }
  if (steps.size() > 3 && std::isnormal(steps[3]) && steps[3] > 0)
    geometry.frame_seconds = steps[3];
  if (geometry.origin || !matrix.empty()) geometry.world = World::lps;
  if (!steps.empty()) geometry.unit = assumed_unit;
  if (fields.has("DistanceUnits") && fields.text("DistanceUnits") != "?") {
    geometry.unit = standard_unit(fields.text("DistanceUnits"));
  }
  return geometry;
}

void warn_of_late_lines(HeaderLines& lines, StoredArray& array) {
  while (const auto line = lines.next()) {
    if (line->starts_with('#') || line->find_first_of("=:") == std::string::npos) continue;
    array.warnings.push_back(fmt::format("the header's line \"{}\" has no effect; move it above {}",
                                         excerpt(*line), data_file_field));
    return;
  }
}

}  // namespace

StoredArray read_metaimage_header(InputFile& file) {
  HeaderLines lines(file);
  HeaderFields fields;
  while (!fields.has(data_file_field)) {
    const auto line = lines.next();
    if (!line) fields.reject(data_file_field);
    fields.add_assignment(*line);
  }
  if (fields.has("ObjectType") && fields.word("ObjectType") != "image") fields.reject("ObjectType");

  StoredArray array{.axes = {Axis::channel}, .warnings = fields.warnings()};
  array.info.type = parse_type(fields);
  const std::vector<Index> sizes = fields.sizes("DimSize", "NDims");
  set_sizes(sizes, fields, array.info);
  array.info.geometry = parse_geometry(fields, sizes.size());
  apply_own_keys(fields, array.info);
  array.big_endian =
      parse_flag(fields, fields.first_of({"BinaryDataByteOrderMSB", "ElementByteOrderMSB"}), false);
  if (!parse_flag(fields, "BinaryData", true)) array.encoding = Encoding::text;
  if (parse_flag(fields, "CompressedData", false)) array.encoding = Encoding::deflate;
  array.byte_skip = fields.integer("HeaderSize", 0);
  if (array.byte_skip < -1) fields.reject("HeaderSize");
  if (fields.word(data_file_field) != "local") {
    array.data_files = parse_data_files(fields.text(data_file_field), lines, sizes.back());
    array.most_data_files = array.data_files.most_for(sizes);
    warn_of_late_lines(lines, array);
  } else if (array.byte_skip <= 0) {  // HeaderSize counts from the start of the file.
    array.header_bytes = lines.position();
  }
  return array;
}

std::string format_metaimage_header(const ImageInfo& info, const std::filesystem::path& data_file,
                                    std::optional<Index> compressed_bytes) {
  const Geometry& geometry = info.geometry;
  const int dimensions = dimensions_needed(info);
  std::string text = fmt::format(
      "ObjectType = Image\nNDims = {}\nBinaryData = True\nBinaryDataByteOrderMSB = False\n"
      "CompressedData = {}\n",
      dimensions, compressed_bytes ? "True" : "False");
  if (compressed_bytes) text += fmt::format("CompressedDataSize = {:<16}\n", *compressed_bytes);
  Implied implied;
  if (geometry.directions) {
    text += "TransformMatrix =";
    for (int axis = 0; axis < dimensions; ++axis) {
      text += fmt::format(" {}", fmt::join(direction_of(geometry, axis, dimensions), " "));
    }
    text += "\n";
  }
  if (geometry.origin) {
    text += fmt::format("Offset = {}\n", fmt::join(origin_of(geometry, dimensions), " "));
  }
  if (geometry.origin || geometry.directions) implied.world = World::lps;
  if (geometry.has_spacing() || geometry.frame_seconds) {
    text += fmt::format("ElementSpacing = {}\n", fmt::join(steps_of(geometry, dimensions), " "));
    implied.steps = true;
    implied.unit = assumed_unit;
  }
  text += format_own_keys(info, implied, " = ");
  text += fmt::format("DimSize = {}\n", fmt::join(sizes_of(info, dimensions), " "));
  if (info.channels > 1) text += fmt::format("ElementNumberOfChannels = {}\n", info.channels);
  return text + fmt::format("ElementType = {}\n{} = {}\n",
                            std::ranges::find(element_types, info.type, &ElementType::type)->name,
                            data_file_field,
                            data_file.empty() ? "LOCAL" : data_file_entry(data_file));
}

}  // namespace gpuimg
