#include "core/io/tiff/directory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/io/integer_bytes.hpp"

namespace gpuimg {
namespace {

// Sizes in bytes. An entry is a tag, a type, a count, and the values or their offset.
struct Widths {
  Index count, entry, word;

  Index table(Index entries) const { return count + entries * entry + word; }
};

Widths widths_of(bool big) { return big ? Widths{8, 20, 8} : Widths{2, 12, 4}; }

void append_number(std::string& out, Index value, Index bytes) {
  out += to_bytes(value, bytes, std::endian::little);
}

Index read_number(const TiffHandle& tiff, Index offset, Index bytes) {
  return static_cast<Index>(from_bytes(tiff.file().read_text(offset, bytes), byte_order(tiff)));
}

struct Entry {
  Index type, count;
  Index field;  // Where the values, or their offset, lie in the file.
};

std::optional<Entry> find_entry(const TiffHandle& tiff, int tag) {
  const Widths widths = widths_of(TIFFIsBigTIFF(tiff.get()) != 0);
  const auto directory = static_cast<Index>(tiff.directory());
  const Index start = directory + widths.count;
  // In one read, since a read for each entry takes longer than a small image's pixels.
  const std::string entries =
      tiff.file().read_text(start, read_number(tiff, directory, widths.count) * widths.entry);
  const auto number = [&](Index offset, Index bytes) {
    return static_cast<Index>(
        from_bytes(std::string_view(entries).substr(offset, bytes), byte_order(tiff)));
  };
  for (Index entry = 0; entry < std::ssize(entries); entry += widths.entry) {
    if (number(entry, 2) != tag) continue;
    return Entry{number(entry + 2, 2), number(entry + 4, widths.word),
                 start + entry + 4 + widths.word};
  }
  return std::nullopt;
}

// Throws Error unless they lie in the file.
Range place_of_values(const TiffHandle& tiff, int tag) {
  const auto entry = find_entry(tiff, tag);
  if (!entry) return {};
  const Index word = widths_of(TIFFIsBigTIFF(tiff.get()) != 0).word, size = tiff.file().size();
  if (entry->type > TIFF_IFD8) return {};
  if (entry->count >= 0 && entry->count <= size) {
    const Index bytes = entry->count * TIFFDataWidth(static_cast<TIFFDataType>(entry->type));
    const Index start = bytes <= word ? entry->field : read_number(tiff, entry->field, word);
    if (start >= 0 && start <= size - bytes) return {start, start + bytes};
  }
  throw damaged_file(fmt::format(
      "the file is truncated within {}",
      tag == TIFFTAG_IMAGEDESCRIPTION ? "its description" : fmt::format("TIFF tag {}", tag)));
}

}  // namespace

// The convergents of the continued fraction, which find 40/13 for 1/0.325.
std::optional<Rational> nearest_rational(double value) {
  constexpr double limit = INT32_MAX;  // ImageJ has taken the terms for signed.
  if (!(value > 1 / limit && value < limit)) return std::nullopt;
  Rational before{0, 1}, best{1, 0};
  for (long double rest = value; rest < limit;) {
    const auto whole = static_cast<Index>(rest);
    const Rational next{whole * best.numerator + before.numerator,
                        whole * best.denominator + before.denominator};
    if (std::max(next.numerator, next.denominator) > INT32_MAX) break;
    before = best;
    best = next;
    if (rest == whole || (best.numerator > 0 && std::abs(best.inverse() * value - 1) < 4e-16))
      break;
    rest = 1 / (rest - whole);
  }
  return best.numerator > 0 ? std::optional(best) : std::nullopt;
}

std::optional<Rational> read_rational(const TiffHandle& tiff, int tag) {
  const auto entry = find_entry(tiff, tag);
  if (!entry) return std::nullopt;
  if (entry->type != TIFF_RATIONAL) return nearest_rational(tiff.find<float>(tag).value_or(0));
  const Index place = TIFFIsBigTIFF(tiff.get()) ? entry->field : read_number(tiff, entry->field, 4);
  const Rational value{read_number(tiff, place, 4), read_number(tiff, place + 4, 4)};
  return value.numerator > 0 && value.denominator > 0 ? std::optional(value) : std::nullopt;
}

std::optional<Index> read_short(const TiffHandle& tiff, int tag) {
  const auto entry = find_entry(tiff, tag);
  if (!entry || entry->type != TIFF_SHORT) return std::nullopt;
  return read_number(tiff, entry->field, 2);
}

std::string read_values(const TiffHandle& tiff, int tag) {
  const Range place = place_of_values(tiff, tag);
  return tiff.file().read_text(place.begin, place.size());
}

std::endian byte_order(const TiffHandle& tiff) {
  return TIFFIsBigEndian(tiff.get()) ? std::endian::big : std::endian::little;
}

Index count_values(const TiffHandle& tiff, int tag) {
  return find_entry(tiff, tag).value_or(Entry{}).count;
}

void require_whole_directory(const TiffHandle& tiff) {
  const Widths widths = widths_of(TIFFIsBigTIFF(tiff.get()) != 0);
  const auto offset = static_cast<Index>(tiff.directory());
  tiff.file().require(offset, widths.table(read_number(tiff, offset, widths.count)));
}

void require_whole_tags(const TiffHandle& tiff) {
  for (const int tag : {TIFFTAG_IMAGEDESCRIPTION, TIFFTAG_XRESOLUTION, TIFFTAG_YRESOLUTION,
                        TIFFTAG_COLORMAP, TIFFTAG_ICCPROFILE}) {
    place_of_values(tiff, tag);
  }
}

void Directory::set(int tag, TIFFDataType type, const std::vector<Index>& values) {
  std::string bytes;
  const Index width = type == TIFF_RATIONAL ? 4 : TIFFDataWidth(type);
  for (const Index value : values) append_number(bytes, value, width);
  set_bytes(tag, type, bytes);
}

void Directory::set(int tag, Rational value) {
  set(tag, TIFF_RATIONAL, {value.numerator, value.denominator});
}

void Directory::set_bytes(int tag, TIFFDataType type, std::string_view bytes) {
  Field& field = fields_[tag] = {type, std::string(bytes)};
  if (type == TIFF_ASCII) field.bytes.push_back('\0');
}

std::string Directory::file_header() const {
  using namespace std::string_literals;
  return big_ ? "II+\0\x08\0\0\0\x10\0\0\0\0\0\0\0"s : "II*\0\x08\0\0\0"s;
}

Index Directory::size() const {
  const Widths widths = widths_of(big_);
  Index bytes = widths.table(std::ssize(fields_));
  for (const auto& [tag, field] : fields_) {
    if (std::ssize(field.bytes) > widths.word) bytes += round_up(std::ssize(field.bytes), 2);
  }
  return bytes;
}

std::string Directory::encode(Index offset, Index next) const {
  const Widths widths = widths_of(big_);
  const Index values_offset = offset + widths.table(std::ssize(fields_));
  std::string table, values;
  append_number(table, std::ssize(fields_), widths.count);
  for (const auto& [tag, field] : fields_) {
    const Index bytes = std::ssize(field.bytes);
    append_number(table, tag, 2);
    append_number(table, field.type, 2);
    append_number(table, bytes / TIFFDataWidth(field.type), widths.word);
    if (bytes <= widths.word) {
      table.append(field.bytes).append(widths.word - bytes, '\0');
    } else {
      append_number(table, values_offset + std::ssize(values), widths.word);
      values.append(field.bytes).append(bytes % 2, '\0');
    }
  }
  append_number(table, next, widths.word);
  return table + values;
}

}  // namespace gpuimg
