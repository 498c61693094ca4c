#include "core/io/npy.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/io/header_text.hpp"
#include "core/io/raw_array.hpp"

namespace gpuimg {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr Index length_offset = 8;  // After the magic and two bytes of version.

// "u2" for u16.
std::string type_code(PixelType type) {
  return fmt::format("{}{}", name_of(type).front(), size_of(type));
}

// The header, a Python dictionary, from the value of `key` on.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const auto colon = dictionary.find(':', dictionary.find(key));
  if (colon == std::string_view::npos) {
    throw damaged_file(fmt::format("the NumPy header has no '{}'", key));
  }
  return trim(dictionary.substr(colon + 1));
}

// Such as "<f4".
std::string_view type_description(std::string_view dictionary) {
  const std::string_view value = value_of(dictionary, "descr");
  if (!value.starts_with('\'') && !value.starts_with('"')) {
    throw Error("the array holds records; save one field as an array of numbers");
  }
  return value.substr(1, value.find(value.front(), 1) - 1);
}

PixelType parse_type(std::string_view description) {
  const std::string_view code =
      description.substr(std::min(description.find_first_not_of("<>|="), description.size()));
  if (code == "b1") return PixelType::u8;
  for (std::size_t i = 0; i < pixel_type_names.size(); ++i) {
    if (code == type_code(static_cast<PixelType>(i))) return static_cast<PixelType>(i);
  }
  throw Error(fmt::format("the array holds {} ('{}'); save integers or real floats, with astype()",
                          code.starts_with('O') ? "objects" : "an unsupported type",
                          excerpt(description)));
}

std::vector<Index> parse_shape(std::string_view dictionary) {
  const std::string_view value = value_of(dictionary, "shape");
  std::vector<Index> shape;
  // Python 2 wrote long integers as 512L.
  for (const std::string_view word : words_of(value.substr(0, value.find(')')), "(, L")) {
    const auto size = parse_number<Index>(word);
    if (!size) throw damaged_file("the shape in the NumPy header is not a list of sizes");
    shape.push_back(*size);
  }
  if (shape.empty() || shape.size() > 4) {
    throw Error(
        fmt::format("the array has {} dimensions; reshape it to (y, x), (z, y, x) or (t, z, y, x)",
                    shape.size()));
  }
  return shape;
}

// Where the header's dictionary lies.
Range find_dictionary(InputFile& file) {
  const std::string start = file.read_text(0, std::min(file.size(), length_offset));
  if (!start.starts_with(magic)) {
    throw Error("it is not a NumPy array; check the extension, or save it with numpy.save");
  }
  file.require(0, length_offset);
  const int version = static_cast<unsigned char>(start[magic.size()]);
  if (version < 1 || version > 3) {
    throw Error(fmt::format("the .npy version {} is unknown; save it as version 1 to 3", version));
  }
  const Index length_bytes = version == 1 ? 2 : 4;
  Index length = 0;
  int shift = 0;
  for (const char byte : file.read_text(length_offset, length_bytes)) {
    length |= Index{static_cast<unsigned char>(byte)} << shift;
    shift += 8;
  }
  if (length > max_header_bytes) throw damaged_file("the header is over the limit of 64 MiB");
  return {length_offset + length_bytes, length_offset + length_bytes + length};
}

std::string format_header(const ImageInfo& info) {
  std::string shape = fmt::format("{}, {}", info.extent.y, info.extent.x);
  const Index volumes = info.frames * info.channels;
  if (info.extent.z > 1 || volumes > 1) shape = fmt::format("{}, {}", info.extent.z, shape);
  if (volumes > 1) shape = fmt::format("{}, {}", volumes, shape);
  std::string dictionary =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  size_of(info.type) == 1 ? '|' : '<', type_code(info.type), shape);
  // The data start at a multiple of 64 bytes, and a newline ends the header.
  constexpr Index preamble = length_offset + 2;
  const Index length = round_up(preamble + std::ssize(dictionary) + 1, 64) - preamble;
  dictionary.resize(length - 1, ' ');
  return std::string(magic) +
         std::string{1, 0, static_cast<char>(length & 0xFF), static_cast<char>(length >> 8)} +
         dictionary + '\n';
}

}  // namespace

std::unique_ptr<Reader> open_npy(const ReadRequest& request) {
  InputFile& file = *request.file;
  const Range place = find_dictionary(file);
  const std::string dictionary = file.read_text(place.begin, place.size());
  const std::string_view description = type_description(dictionary);
  ImageInfo info{.type = parse_type(description)};

  std::vector<Index> sizes = parse_shape(dictionary);
  std::ranges::reverse(sizes);
  std::vector order{Axis::x, Axis::y, Axis::z, Axis::frame};
  order.resize(sizes.size());
  if (value_of(dictionary, "fortran_order").starts_with("True")) std::ranges::reverse(order);
  sizes.resize(4, 1);
  info.extent = {sizes[0], sizes[1], sizes[2]};
  info.frames = sizes[3];

  file.require(place.end, stored_bytes(info));
  RawLayout layout = RawLayout::dense(info, order);
  layout.offset = place.end;
  layout.big_endian = description.starts_with('>');
  return make_raw_reader(request.file, info, layout);
}

std::unique_ptr<Writer> create_npy(const WriteRequest& request) {
  const ImageInfo& info = request.info;
  if (info.channels > 1) {
    request.warn(fmt::format(
        ".npy has no channel axis, so the {} channels are written as frames: shape ({}, {}, {}, "
        "{})",
        info.channels, info.frames * info.channels, info.extent.z, info.extent.y, info.extent.x));
  }
  const std::string header = format_header(info);
  auto file = std::make_unique<OutputFile>(request.files.stage(request.path));
  file->write_text(0, header);
  RawLayout layout = RawLayout::dense(info);
  layout.offset = std::ssize(header);
  return make_raw_writer(std::move(file), info, layout);
}

}  // namespace gpuimg
