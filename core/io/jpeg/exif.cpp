#include "core/io/jpeg/exif.hpp"

#include <algorithm>
#include <cmath>

#include "core/io/integer_bytes.hpp"

namespace gpuimg::jpeg {
namespace {
using namespace std::string_literals;

namespace tag {
constexpr int width = 0x100, height = 0x101, strip_offsets = 0x111, orientation = 0x112;
constexpr int strip_bytes = 0x117, resolution_x = 0x11A, resolution_y = 0x11B;
constexpr int resolution_unit = 0x128, thumbnail_offset = 0x201, thumbnail_bytes = 0x202;
constexpr int exif_directory = 0x8769, pixels_x = 0xA002, pixels_y = 0xA003;
constexpr int sensor_resolution_x = 0xA20E, sensor_resolution_y = 0xA20F;
}  // namespace tag

// A directory is a count, its entries, and the offset of the next directory. An entry is a tag, a
// type, a count, and either the values or, beyond four bytes, their offset.
constexpr Index header_bytes = 8, entry_bytes = 12, type_at = 2, count_at = 4, value_at = 8;
constexpr Index short_type = 3, long_type = 4, rational_type = 5, directory_type = 13;

std::endian byte_order(std::string_view block) {
  return block.starts_with('M') ? std::endian::big : std::endian::little;
}

int integer_width(Index type) {
  return type == short_type ? 2 : type == long_type || type == directory_type ? 4 : 0;
}

}  // namespace

Exif Exif::with_orientation(int orientation) {
  Exif exif("MM\0*\0\0\0\x08"s + "\0\x01"s + "\x01\x12\0\x03\0\0\0\x01\0\0\0\0"s + "\0\0\0\0"s);
  exif.set_orientation(orientation);
  return exif;
}

std::optional<int> Exif::orientation() const {
  const Index value = integer(find(main_directory(), tag::orientation));
  if (value < 1 || value > 8) return std::nullopt;
  return static_cast<int>(value);
}

std::optional<Resolution> Exif::resolution() const {
  const Index main = main_directory();
  const double x = rational(find(main, tag::resolution_x));
  const double y = rational(find(main, tag::resolution_y));
  if (x <= 0 || y <= 0) return std::nullopt;
  const Index unit = integer(find(main, tag::resolution_unit));
  return Resolution{x, y, unit == 1 ? 0 : unit == 3 ? 2 : 1};  // Inches unless it says otherwise.
}

void Exif::set_orientation(int orientation) {
  set_integer(find(main_directory(), tag::orientation), orientation);
}

void Exif::divide_rational(Index entry, double divisor) {
  if (rational(entry) <= 0 || divisor == 1) return;
  const Index offset = get(entry + value_at, 4);
  const double value = rational(entry) / divisor;
  const Index denominator = value < 1e6 ? 1000 : 1;
  put(offset, 4, std::llround(value * real(denominator)));
  put(offset + 4, 4, denominator);
}

void Exif::set_size(Extent extent, double shrunk_by) {
  const Index main = main_directory(), photo = integer(find(main, tag::exif_directory));
  divide_rational(find(photo, tag::sensor_resolution_x), shrunk_by);
  divide_rational(find(photo, tag::sensor_resolution_y), shrunk_by);
  set_integer(find(main, tag::width), extent.x);
  set_integer(find(main, tag::height), extent.y);
  set_integer(find(photo, tag::pixels_x), extent.x);
  set_integer(find(photo, tag::pixels_y), extent.y);
}

void Exif::remove_thumbnail() {
  const Index main = main_directory();
  if (main == 0) return;
  const Index link = main + 2 + get(main, 2) * entry_bytes, thumbnail = get(link, 4);
  put(link, 4, 0);
  const Index start = integer(find(thumbnail, tag::thumbnail_offset));
  // A wrong offset must not cost other entries their values.
  if (holds(start, 2) && bytes_.compare(start, 2, "\xFF\xD8") == 0) {
    clear(start, integer(find(thumbnail, tag::thumbnail_bytes)));
  }
  const Index offsets = find(thumbnail, tag::strip_offsets);
  const Index sizes = find(thumbnail, tag::strip_bytes);
  for (Index strip = 0; integer(offsets, strip) != 0; ++strip) {
    clear(integer(offsets, strip), integer(sizes, strip));
  }
}

Index Exif::main_directory() const {
  if (!bytes_.starts_with("II*\0"s) && !bytes_.starts_with("MM\0*"s)) return 0;
  const Index offset = get(4, 4);
  return offset >= header_bytes && holds(offset, 2) ? offset : 0;
}

Index Exif::find(Index directory, int tag) const {
  if (directory < header_bytes) return 0;
  for (Index i = 0; i < get(directory, 2); ++i) {
    const Index entry = directory + 2 + i * entry_bytes;
    if (!holds(entry, entry_bytes)) break;
    if (get(entry, 2) == tag) return entry;
  }
  return 0;
}

Index Exif::integer(Index entry, Index index) const {
  const int width = integer_width(get(entry + type_at, 2));
  const Index count = get(entry + count_at, 4);
  if (entry == 0 || index >= count) return 0;
  const Index values = count * width <= 4 ? entry + value_at : get(entry + value_at, 4);
  return get(values + index * width, width);
}

double Exif::rational(Index entry) const {
  if (entry == 0 || get(entry + type_at, 2) != rational_type) return 0;
  const Index offset = get(entry + value_at, 4), below = get(offset + 4, 4);
  return below == 0 ? 0 : static_cast<double>(get(offset, 4)) / static_cast<double>(below);
}

void Exif::set_integer(Index entry, Index value) {
  if (entry == 0 || get(entry + count_at, 4) != 1) return;
  put(entry + value_at, integer_width(get(entry + type_at, 2)), value);
}

void Exif::clear(Index offset, Index count) {
  if (offset < header_bytes || !holds(offset, 1)) return;
  std::fill_n(bytes_.begin() + offset, std::min(count, std::ssize(bytes_) - offset), '\0');
}

Index Exif::get(Index offset, int width) const {
  if (!holds(offset, width)) return 0;
  return static_cast<Index>(from_bytes(bytes_.substr(offset, width), byte_order(bytes_)));
}

void Exif::put(Index offset, int width, Index value) {
  if (!holds(offset, width)) return;
  bytes_.replace(offset, width, to_bytes(value, width, byte_order(bytes_)));
}

}  // namespace gpuimg::jpeg
