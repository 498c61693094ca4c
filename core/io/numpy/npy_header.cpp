#include "core/io/numpy/npy_header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/io/files/file.hpp"
#include "core/io/header_text.hpp"
#include "core/io/integer_bytes.hpp"
#include "core/io/limits.hpp"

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

std::vector<Index> parse_shape(std::string_view dictionary) {
  const std::string_view value = value_of(dictionary, "shape");
  std::vector<Index> shape;
  // Python 2 wrote long integers as 512L.
  for (const std::string_view word : words_of(value.substr(0, value.find(')')), "(, L")) {
    const auto size = parse_number<Index>(word);
    if (!size) throw damaged_file("the shape in the NumPy header is not a list of sizes");
    shape.push_back(*size);
  }
  return shape;
}

bool parse_fortran_order(std::string_view dictionary) {
  const std::string_view value = value_of(dictionary, "fortran_order");
  if (!value.starts_with("True") && !value.starts_with("False")) {
    throw damaged_file("'fortran_order' in the NumPy header is neither True nor False");
  }
  return value.starts_with("True");
}

// Where the header's dictionary lies.
Range find_dictionary(ByteSource& source, Index size) {
  const std::string start = source.read_text(0, std::min(size, length_offset));
  if (!start.starts_with(magic)) {
    throw Error("it is not a NumPy array; check the extension, or save it with numpy.save");
  }
  if (size < length_offset) throw damaged_file("it is cut short in the NumPy header");
  const int version = static_cast<unsigned char>(start[magic.size()]);
  if (version < 1 || version > 3) {
    throw Error(fmt::format("the .npy version {} is unknown; save it as version 1 to 3", version));
  }
  const Index length_bytes = version == 1 ? 2 : 4;
  const auto length = static_cast<Index>(
      from_bytes(source.read_text(length_offset, length_bytes), std::endian::little));
  if (length > max_header_bytes) throw damaged_file("the header is over the limit of 64 MiB");
  return {length_offset + length_bytes, length_offset + length_bytes + length};
}

}  // namespace

PixelType numpy_type(std::string_view description) {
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

std::string numpy_description(PixelType type) {
  return (size_of(type) == 1 ? "|" : "<") + type_code(type);
}

NpyHeader read_npy_header(ByteSource& source, Index size) {
  const Range place = find_dictionary(source, size);
  const std::string dictionary = source.read_text(place.begin, place.size());
  const std::string_view description = type_description(dictionary);
  return {.type = numpy_type(description),
          .shape = parse_shape(dictionary),
          .big_endian = description.starts_with('>'),
          .fortran_order = parse_fortran_order(dictionary),
          .data_offset = place.end};
}

std::string format_npy_header(PixelType type, const std::vector<Index>& shape) {
  std::string dictionary =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  numpy_description(type), fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // The data start at a multiple of 64 bytes, and a newline ends the header.
  constexpr Index preamble = length_offset + 2;
  const Index length = round_up(preamble + std::ssize(dictionary) + 1, 64) - preamble;
  dictionary.resize(length - 1, ' ');
  return std::string(magic) + std::string{1, 0} + to_bytes(length, 2, std::endian::little) +
         dictionary + '\n';
}

}  // namespace gpuimg
