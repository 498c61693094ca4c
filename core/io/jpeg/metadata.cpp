#include "core/io/jpeg/metadata.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/text.hpp"
#include "core/io/integer_bytes.hpp"
#include "core/io/metadata_keys.hpp"

namespace gpuimg::jpeg {
namespace {
using namespace std::string_view_literals;

// What a segment holds is told by its marker and its first bytes.
struct Kind {
  int marker;
  std::string_view signature;

  bool matches(const Segment& segment) const {
    return segment.marker == marker && segment.data.starts_with(signature);
  }
  std::size_t room() const { return max_segment_bytes - signature.size(); }
  Segment holding(std::string_view data) const {
    return {marker, std::string(signature).append(data)};
  }
};
constexpr Kind jfif_kind{marker::app0, "JFIF\0\x01\x01"sv};
constexpr Kind exif_kind{marker::app1, "Exif\0\0"sv};
constexpr Kind xmp_kind{marker::app1, "http://ns.adobe.com/xap/1.0/\0"sv};
constexpr Kind more_xmp_kind{marker::app1, "http://ns.adobe.com/xmp/extension/\0"sv};
constexpr Kind icc_kind{marker::app2, "ICC_PROFILE\0"sv};
constexpr Kind photoshop_kind{marker::app13, "Photoshop 3.0\0"sv};
constexpr Kind comment_kind{marker::comment, ""};

// Segments that only JPEG has a place for: extended XMP, and the comments after the first.
constexpr const char* more_segments_key = "jpeg:segments";
constexpr std::array unit_names{"none"sv, "in"sv, "cm"sv};  // By Resolution::unit.
constexpr std::string_view iptc_resource = "8BIM\x04\x04";

std::vector<std::string_view> contents_of(const std::vector<Segment>& segments, Kind kind) {
  std::vector<std::string_view> contents;
  for (const Segment& segment : segments) {
    if (!kind.matches(segment)) continue;
    contents.push_back(std::string_view(segment.data).substr(kind.signature.size()));
  }
  return contents;
}

// Each part starts with its number, from 1, and the count of parts. Empty if one is missing.
std::string join_icc(std::vector<std::string_view> parts) {
  std::ranges::sort(parts);
  std::string profile;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (from_big_endian(parts[i].substr(0, 2)) != (i + 1) * 256 + parts.size()) return {};
    profile += parts[i].substr(2);
  }
  return profile;
}

// Photoshop's other resources, such as a thumbnail and paths, describe the old pixels.
std::string find_iptc(const std::vector<std::string_view>& parts) {
  std::string all;
  for (const std::string_view part : parts) all += part;
  // A resource is a type, a counted name, a size and the data. Name and data are padded to even.
  for (std::size_t at = 0; at + 12 <= all.size();) {
    const std::size_t name_bytes = (static_cast<unsigned char>(all[at + 6]) + 2U) & ~1U;
    const std::size_t start = at + 6 + name_bytes + 4;
    if (start > all.size()) break;
    const std::size_t size = from_big_endian(all.substr(start - 4, 4));
    if (size > all.size() - start) break;
    if (all.compare(at, iptc_resource.size(), iptc_resource) == 0) return all.substr(start, size);
    at = start + size + size % 2;
  }
  return {};
}

void read_resolution(Resolution jfif, const Exif& exif, ImageInfo& info) {
  const bool has_unit = jfif.unit == 1 || jfif.unit == 2;
  const auto [x, y, unit] =
      has_unit ? jfif : exif.resolution().value_or(Resolution{jfif.x, jfif.y});
  if (x <= 0 || y <= 0 || (unit == 0 && x == y)) return;
  info.metadata[metadata_key::resolution_x] = fmt::format("{}", x);
  info.metadata[metadata_key::resolution_y] = fmt::format("{}", y);
  info.metadata[metadata_key::resolution_unit] = unit_names.at(unit);
}

Segment make_jfif(const ImageInfo& info) {
  const auto number = [&](const char* key) {
    return parse_number<double>(metadata_of(info, key)).value_or(0);
  };
  const std::string_view unit = metadata_of(info, metadata_key::resolution_unit);
  Resolution density{number(metadata_key::resolution_x), number(metadata_key::resolution_y),
                     unit == "in"   ? 1
                     : unit == "cm" ? 2
                                    : 0};
  // JFIF has whole numbers only, and PNG's 118.11 a centimetre are 300 an inch.
  if (density.unit == 2 && std::abs(density.x - std::round(density.x)) > 0.01) {
    density = {density.x * 2.54, density.y * 2.54, 1};
  }
  const auto fits = [](double value) { return value >= 0.5 && value < 65535.5; };
  if (!fits(density.x) || !fits(density.y)) density = {};
  return jfif_kind.holding(
      to_big_endian(density.unit, 1) + to_big_endian(std::lround(density.x), 2) +
      to_big_endian(std::lround(density.y), 2) + to_big_endian(0, 2));  // The size of no thumbnail.
}

// Empty where there is nothing to say.
std::string make_exif(std::string_view block, const ImageInfo& info) {
  Exif exif{std::string(block)};
  exif.remove_thumbnail();
  exif.set_size(info.extent, info.shrunk_by[0]);
  const int orientation =
      parse_number<int>(metadata_of(info, metadata_key::orientation)).value_or(0);
  if (orientation >= 1 && orientation <= 8) {
    exif.set_orientation(orientation);
    if (exif.orientation().value_or(1) != orientation) exif = Exif::with_orientation(orientation);
  }
  return exif.is_valid() ? exif.bytes() : std::string();
}

void add_icc(std::string_view profile, std::vector<Segment>& segments) {
  const std::size_t room = icc_kind.room() - 2, count = (profile.size() + room - 1) / room;
  for (std::size_t i = 0; i < count; ++i) {
    segments.push_back(icc_kind.holding(
        to_big_endian((i + 1) * 256 + count, 2).append(profile.substr(i * room, room))));
  }
}

void add_iptc(std::string_view iptc, std::vector<Segment>& segments) {
  if (iptc.empty()) return;
  std::string resource(iptc_resource);
  resource.append(2, '\0').append(to_big_endian(iptc.size(), 4));
  resource.append(iptc).append(iptc.size() % 2, '\0');
  for (std::size_t at = 0; at < resource.size(); at += photoshop_kind.room()) {
    segments.push_back(photoshop_kind.holding(resource.substr(at, photoshop_kind.room())));
  }
}

}  // namespace

void read_metadata(const std::vector<Segment>& segments, Resolution jfif, ImageInfo& info) {
  const auto set = [&](const char* key, std::string_view value) {
    if (!value.empty()) info.metadata[key] = value;
  };
  const auto first = [&](Kind kind) {
    const auto contents = contents_of(segments, kind);
    return contents.empty() ? std::string_view{} : contents.front();
  };
  const Exif exif{std::string(first(exif_kind))};
  if (exif.is_valid()) set(metadata_key::exif, exif.bytes());
  if (const auto turn = exif.orientation()) set(metadata_key::orientation, std::to_string(*turn));
  read_resolution(jfif, exif, info);
  set(metadata_key::xmp, first(xmp_kind));
  set(metadata_key::comment, first(comment_kind));
  set(metadata_key::icc_profile, join_icc(contents_of(segments, icc_kind)));
  set(metadata_key::iptc, find_iptc(contents_of(segments, photoshop_kind)));

  std::vector<Segment> more;
  Index comments = 0;
  for (const Segment& segment : segments) {
    const bool is_later_comment = comment_kind.matches(segment) && ++comments > 1;
    if (is_later_comment || more_xmp_kind.matches(segment)) more.push_back(segment);
  }
  set(more_segments_key, serialize(more));
}

std::vector<Segment> make_metadata(const ImageInfo& info, const Warn& warn) {
  const auto fitting = [&](std::string_view block, std::size_t room, std::string_view name) {
    if (block.size() <= room) return block;
    warn(fmt::format("JPEG has no room for {} bytes of {}; keep the input for them", block.size(),
                     name));
    return std::string_view{};
  };
  std::vector<Segment> segments{make_jfif(info)};
  const auto add = [&](Kind kind, std::string_view block) {
    if (!block.empty()) segments.push_back(kind.holding(block));
  };
  add(exif_kind,
      make_exif(fitting(metadata_of(info, metadata_key::exif), exif_kind.room(), "EXIF"), info));
  add(xmp_kind, fitting(metadata_of(info, metadata_key::xmp), xmp_kind.room(), "XMP"));
  add_icc(fitting(icc_profile_for(info), 255 * (icc_kind.room() - 2), "colour profile"), segments);
  add_iptc(metadata_of(info, metadata_key::iptc), segments);
  add(comment_kind,
      fitting(metadata_of(info, metadata_key::comment), comment_kind.room(), "comment"));
  for (Segment& segment : parse_segments(metadata_of(info, more_segments_key))) {
    segments.push_back(std::move(segment));
  }
  return segments;
}

}  // namespace gpuimg::jpeg
