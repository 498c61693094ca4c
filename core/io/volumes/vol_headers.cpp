#include "core/io/volumes/vol_headers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/io/volumes/nrrd_header.hpp"
#include "core/io/volumes/placement.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

StoredArray read_own_header(InputFile& file) {
  StoredArray array = read_nrrd_header(file);
  if (array.encoding != Encoding::raw) throw Error("its encoding is not raw; open it instead");
  if (array.line_skip != 0) throw Error("it skips lines; open it instead");
  return array;
}

StoredArray read_pyhst_info(InputFile& file) {
  HeaderFields fields;
  for (const std::string& line : HeaderLines(file).rest()) {
    fields.add_assignment(std::string_view(line).substr(0, line.find_first_of("!#")));
  }
  StoredArray array{.info = {.type = PixelType::f32}, .warnings = fields.warnings()};
  array.info.extent = {fields.integer("NUM_X"), fields.integer("NUM_Y"), fields.integer("NUM_Z")};
  const std::string order = fields.word("BYTEORDER");
  array.big_endian = order == "highbytefirst";
  if (!order.empty() && !array.big_endian && order != "lowbytefirst") fields.reject("BYTEORDER");
  const auto size = fields.numbers<double>("voxelSize", 1);
  Geometry& geometry = array.info.geometry;
  for (int axis = 0; axis < 3 && !size.empty(); ++axis) set_step(geometry, axis, size[0]);
  if (geometry.has_spacing()) geometry.unit = "um";
  return array;
}

// Each field is named after its section, as "[file1] size".
HeaderFields read_vgi_fields(InputFile& file) {
  HeaderFields fields;
  std::string section;
  for (const std::string& line : HeaderLines(file).rest()) {
    if (field_id(line) == "{volume2}" || field_id(line) == "[file2]") {
      throw Error("it describes several data files; export one volume");
    }
    if (line.starts_with('[') || line.starts_with('{')) {
      section = line.substr(0, 32);
    } else {
      fields.add_assignment(line, section);
    }
  }
  return fields;
}

StoredArray read_vgi(InputFile& file) {
  const HeaderFields fields = read_vgi_fields(file);
  // [representation] is how VGStudio holds the values in memory, so the file's own section wins.
  const auto size_name = fields.first_of({"[file1] size", "[representation] size"});
  const auto kind_name = fields.first_of({"[file1] datatype", "[representation] datatype"});
  const auto bits_name =
      fields.first_of({"[file1] bitsperelement", "[representation] bitsperelement"});
  const auto size = fields.numbers<Index>(size_name, 3);
  if (size.empty()) fields.reject(size_name);
  StoredArray array{.info = {.extent = {size[0], size[1], size[2]}}, .warnings = fields.warnings()};

  const std::string kind = fields.word(kind_name);
  const char letter = kind == "float" ? 'f' : kind == "unsigned integer" ? 'u' : 'i';
  if (letter == 'i' && kind != "signed integer" && kind != "integer") fields.reject(kind_name);
  const auto* const type =
      std::ranges::find(pixel_type_names, fmt::format("{}{}", letter, fields.integer(bits_name)));
  if (type == pixel_type_names.end()) fields.reject(bits_name);
  array.info.type = static_cast<PixelType>(type - pixel_type_names.begin());

  if (const auto* name = "[file1] fileformat"; fields.has(name) && fields.word(name) != "raw") {
    fields.reject(name);
  }
  array.byte_skip = fields.integer("[file1] skipheader", 0);
  Geometry& geometry = array.info.geometry;
  const auto steps = fields.numbers<double>("[geometry] resolution", 3);
  for (int axis = 0; axis < 3 && !steps.empty(); ++axis) set_step(geometry, axis, steps[axis]);
  geometry.unit = standard_unit(fields.text("[geometry] unit"));
  return array;
}

}  // namespace

std::vector<VolHeaderFile> vol_header_files(const fs::path& data) {
  std::vector<VolHeaderFile> found;
  const auto look_for = [&](const fs::path& base, std::initializer_list<const char*> extensions,
                            StoredArray (*read)(InputFile&)) {
    for (const char* extension : extensions) {
      const fs::path path = fs::path(base) += extension;
      if (std::error_code ignored; fs::exists(path, ignored)) found.push_back({path, read});
    }
  };
  look_for(data, {".nhdr", ".NHDR", ".Nhdr"}, read_own_header);
  look_for(data, {".info", ".INFO", ".Info"}, read_pyhst_info);
  look_for(fs::path(data).replace_extension(), {".vgi", ".VGI", ".Vgi"}, read_vgi);
  return found;
}

std::optional<StoredArray> read_mitsuba_header(InputFile& file) {
  constexpr Index header_bytes = 48;  // It ends in a bounding box, which is no spacing.
  if (file.size() <= header_bytes || file.read_text(0, 4) != "VOL\3") return std::nullopt;
  std::array<std::int32_t, 5> words{};
  auto* bytes = reinterpret_cast<std::byte*>(words.data());
  file.read(4, bytes, sizeof words);
  convert_byte_order(bytes, sizeof words, PixelType::i32, false);
  const auto [encoding, x, y, z, channels] = words;
  constexpr std::array types{PixelType::f32, PixelType::f16, PixelType::u8};
  if (encoding < 1 || encoding > std::ssize(types)) return std::nullopt;
  return StoredArray{
      .info = {.extent = {x, y, z}, .channels = channels, .type = types.at(encoding - 1)},
      .axes = {Axis::channel},
      .byte_skip = header_bytes};
}

}  // namespace gpuimg
