#include "core/io/tiff/imagej.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <utility>

#include "core/base/text.hpp"
#include "core/io/header_text.hpp"
#include "core/io/integer_bytes.hpp"
#include "core/io/limits.hpp"
#include "core/io/metadata_keys.hpp"
#include "core/io/time_units.hpp"

namespace gpuimg {
namespace {

constexpr std::array<const char*, 3> origin_keys{"xorigin", "yorigin", "zorigin"};

// ImageJ's private tags. The second holds blocks, whose sizes are in the first. The first block has
// a signature, and then a kind and a count for each group of the blocks that follow.
constexpr int block_sizes_tag = 50838, blocks_tag = 50839;
constexpr Index lut_bytes = 768;

// The four letters are stored as a number, so their order is the file's.
std::uint64_t block_kind(std::string_view letters) { return from_big_endian(letters); }

// ImageJ holds signed 16-bit values as unsigned ones, and gives display ranges in those.
double display_offset(PixelType type) { return type == PixelType::i16 ? 32768 : 0; }

// \uXXXX to UTF-8.
std::string unescape(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    unsigned code = 0;
    if (text.size() < 6 || !text.starts_with("\\u") ||
        std::from_chars(text.data() + 2, text.data() + 6, code, 16).ptr != text.data() + 6) {
      out += text.front();
      text.remove_prefix(1);
      continue;
    }
    const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : 2;
    out += static_cast<char>(std::array{0x00U, 0xC0U, 0xE0U}[tail] | (code >> (6 * tail)));
    for (int i = tail - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
    text.remove_prefix(6);
  }
  return out;
}

// The reverse, with U+FFFD for what four digits cannot hold.
std::string escape(std::string_view text) {
  std::string out;
  for (const unsigned code : code_points(text)) {
    out += code >= ' ' && code <= '~' && code != '\\'
               ? std::string(1, static_cast<char>(code))
               : fmt::format("\\u{:04X}", code > 0xFFFF ? 0xFFFD : code);
  }
  return out;
}

class Fields {
 public:
  Fields(std::string_view description, const Warn& warn) : warn_(warn) {
    for (const std::string_view line : split(description, "\n")) {
      const auto sign = line.find('=');
      if (sign != std::string_view::npos)
        values_[trim(line.substr(0, sign))] = trim(line.substr(sign + 1));
    }
  }

  bool has(std::string_view key) const { return values_.contains(key); }
  std::string text(std::string_view key) const { return has(key) ? unescape(values_.at(key)) : ""; }

  std::optional<double> number(std::string_view key) const {
    return described_number(key, text(key), warn_);
  }

  Index count(std::string_view key, Index otherwise) const {
    if (!has(key)) return otherwise;
    const Index value = parse_number<Index>(text(key)).value_or(0);
    if (value >= 1 && value <= max_axis_voxels) return value;
    throw damaged_file(fmt::format("the ImageJ description has {}={}, which is no count", key,
                                   excerpt(text(key))));
  }

 private:
  const Warn& warn_;
  std::map<std::string_view, std::string_view> values_;
};

void read_axes(const Fields& fields, const TiffHandle& tiff, TiffStack& stack, const Warn& warn) {
  const Index pages = std::ssize(stack.pages), frames = fields.count("frames", 1);
  Index channels = fields.count("channels", 1), images = fields.count("images", 0);
  const Index slices = fields.count(
      "slices", std::max<Index>((images > 0 ? images : pages) / (channels * frames), 1));
  check_limits({.extent = {1, 1, slices}, .channels = channels, .frames = frames});
  if (channels > 1 && channels == stack.format.samples && slices * frames == pages) {
    images /= std::exchange(channels, 1);  // The channels that it counts are a page's samples.
  }
  const Index planes = channels * slices * frames;
  stack.require_planes(tiff, std::max(planes, images), "ImageJ");
  if (images > planes) {
    warn(fmt::format(
        "the ImageJ description has {} images, but axes for {}, so all are read as z planes",
        images, planes));
    stack.arrange({{Axis::z, images}});
    return;
  }
  if (pages > planes) {
    // Pages that were added later leave the first one's description as it was.
    if (planes == 1) return;
    warn(fmt::format("left out {} page(s) beyond the {} that the ImageJ description counts",
                     pages - planes, planes));
  }
  // Micro-Manager names the order, the fastest axis first.
  std::string order = to_lower(fields.text("order"));
  if (!std::ranges::is_permutation(order, std::string_view("czt"))) order = "czt";
  stack.arrange(page_axes(order, channels, slices, frames));
}

std::optional<double> pixel_size(const Fields& fields, const TiffHandle& tiff, int tag) {
  const auto resolution = read_rational(tiff, tag);
  if (!resolution) return std::nullopt;
  // Writers fill in 1 or 72 dpi where they know nothing.
  const auto is = [&](Index value) {
    return resolution->numerator == value * resolution->denominator;
  };
  const bool calibrated =
      fields.has("unit")
          ? !(standard_unit(fields.text("unit")) == "inch" && is(72))
          : tiff.find<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT) == RESUNIT_NONE && !is(1) && !is(72);
  return calibrated ? std::optional(resolution->inverse()) : std::nullopt;
}

Geometry read_geometry(const Fields& fields, const TiffHandle& tiff, const Warn& warn) {
  Geometry geometry;
  geometry.spacing = {pixel_size(fields, tiff, TIFFTAG_XRESOLUTION),
                      pixel_size(fields, tiff, TIFFTAG_YRESOLUTION)};
  if (const double z = fields.number("spacing").value_or(0); z != 0)
    geometry.spacing[2] = std::abs(z);
  geometry.unit = standard_unit(fields.text("unit"));
  for (const auto& [axis, key] : {std::pair{1, "yunit"}, std::pair{2, "zunit"}}) {
    if (!fields.has(key) || !geometry.spacing[axis]) continue;
    Geometry own = geometry;
    own.unit = standard_unit(fields.text(key));
    const auto converted = own.in_unit(geometry.unit);
    geometry.spacing[axis] = converted ? converted->spacing[axis] : std::nullopt;
    if (!converted)
      warn(
          fmt::format("left out the {} spacing, whose unit does not convert to that of x", key[0]));
  }
  for (int axis = 0; axis < 3; ++axis) {
    const auto pixels = fields.number(origin_keys[axis]);  // Where the world's zero lies.
    if (!pixels) continue;
    if (!geometry.origin) geometry.origin.emplace();
    (*geometry.origin)[axis] = 0 - *pixels * geometry.spacing[axis].value_or(1);
  }
  if (!geometry.has_spacing() && !geometry.origin) geometry.unit.clear();
  geometry.frame_seconds = in_seconds(fields.number("finterval").value_or(0), fields.text("tunit"));
  return geometry;
}

// The blocks of each kind, joined. Nothing where the two tags do not agree.
std::map<std::uint64_t, std::string> read_blocks(const TiffHandle& tiff) {
  const std::string sizes = read_values(tiff, block_sizes_tag), all = read_values(tiff, blocks_tag);
  const auto word = [&](std::string_view bytes, std::size_t i) {
    return from_bytes(bytes.substr(4 * i, 4), byte_order(tiff));
  };
  std::vector<std::string_view> blocks;
  std::string_view rest = all;
  for (std::size_t i = 0; i < sizes.size() / 4; ++i) {
    if (word(sizes, i) > rest.size()) return {};
    blocks.push_back(rest.substr(0, word(sizes, i)));
    rest.remove_prefix(blocks.back().size());
  }
  if (blocks.empty() || word(blocks[0], 0) != block_kind("IJIJ")) return {};
  std::map<std::uint64_t, std::string> joined;
  std::size_t next = 1;
  for (std::size_t i = 1; i + 1 < blocks[0].size() / 4; i += 2) {
    const std::size_t end = next + word(blocks[0], i + 1);
    if (end > blocks.size()) return {};
    for (; next < end; ++next) joined[word(blocks[0], i)] += blocks[next];
  }
  return joined;
}

// Several channels have their LUTs and ranges in blocks, and a lone one in ColorMap, min and max.
void read_display(const Fields& fields, const TiffHandle& tiff, ImageInfo& info) {
  auto blocks = read_blocks(tiff);
  if (blocks.contains(block_kind("roi ")) || blocks.contains(block_kind("over")))
    info.metadata[metadata_key::left_behind] = "selections and overlays of ImageJ";
  std::string luts;
  std::vector<double> limits;
  if (info.channels == 1) {
    const std::string map = read_values(tiff, TIFFTAG_COLORMAP);
    const std::size_t high_byte = byte_order(tiff) == std::endian::big ? 0 : 1;
    for (std::size_t i = high_byte; i < map.size(); i += 2) luts += map[i];
    const auto black = fields.number("min"), white = fields.number("max");
    if (black && white) limits = {*black, *white};
  } else if (fields.count("channels", 1) > 1) {
    const std::string mode = fields.text("mode");
    info.metadata[metadata_key::imagej_mode] =
        mode == "composite" || mode == "color" ? mode : "grayscale";
    luts = blocks[block_kind("luts")];
    const std::string_view ranges = blocks[block_kind("rang")];
    for (std::size_t at = 0; at + 8 <= ranges.size(); at += 8)
      limits.push_back(std::bit_cast<double>(from_bytes(ranges.substr(at, 8), byte_order(tiff))));
  }
  if (std::ssize(luts) == lut_bytes * info.channels)
    info.metadata[metadata_key::imagej_luts] = luts;
  if (std::ssize(limits) != 2 * info.channels) return;
  for (const double limit : limits) {
    info.metadata[metadata_key::imagej_ranges] += to_bytes(
        std::bit_cast<std::uint64_t>(limit - display_offset(info.type)), 8, std::endian::little);
  }
}

// Black and white of each channel, as ImageJ wants them; or none.
std::vector<double> display_limits(const ImageInfo& info) {
  const std::string_view ranges = metadata_of(info, metadata_key::imagej_ranges);
  std::vector<double> limits;
  if (std::ssize(ranges) != 16 * info.channels) return limits;
  for (std::size_t at = 0; at < ranges.size(); at += 8) {
    limits.push_back(std::bit_cast<double>(from_bytes(ranges.substr(at, 8), std::endian::little)) +
                     display_offset(info.type));
  }
  return limits;
}

bool is_calibrated(const Geometry& geometry) { return geometry.has_spacing() || geometry.origin; }

}  // namespace

void apply_imagej(const TiffHandle& tiff, TiffStack& stack, const Warn& warn) {
  const std::string_view description = page_description(tiff);
  if (!description.starts_with("ImageJ=") && !description.starts_with("SCIFIO=")) return;
  const Fields fields(description, warn);
  read_axes(fields, tiff, stack, warn);
  read_display(fields, tiff, stack.info);
  for (const char* key : {"cf", "c0", "c1", "c2", "c3", "c4", "vunit", "zeroclip"}) {
    if (!fields.has("cf") || !fields.has(key)) continue;
    stack.info.metadata[metadata_key::imagej_calibration] +=
        fmt::format("{}={}\n", key, escape(fields.text(key)));
  }
  const Geometry& geometry = stack.info.geometry = read_geometry(fields, tiff, warn);
  if (!geometry.spacing[0] && !geometry.spacing[1]) return;
  for (const char* key :
       {metadata_key::resolution_x, metadata_key::resolution_y, metadata_key::resolution_unit}) {
    stack.info.metadata.erase(key);
  }
}

bool imagej_holds(const ImageInfo& info) {
  using enum PixelType;
  for (const auto& spacing : {info.geometry.spacing[0], info.geometry.spacing[1]}) {
    if (!spacing) continue;
    const auto resolution = nearest_rational(1 / *spacing);
    if (!resolution || std::abs(resolution->inverse() / *spacing - 1) > 1e-9) return false;
  }
  if (info.colour != ColourModel::none) return info.colour == ColourModel::rgb && info.type == u8;
  return info.type == u8 || info.type == u16 || info.type == i16 || info.type == f32;
}

std::string_view imagej_calibration(const ImageInfo& info) {
  return is_unsigned(info.type) ? metadata_of(info, metadata_key::imagej_calibration) : "";
}

std::string imagej_description(const ImageInfo& info) {
  const Geometry& geometry = info.geometry;
  const Index channels = info.colour == ColourModel::none ? info.channels : 1;
  std::string text = "ImageJ=1.11a\n";
  const auto add = [&](std::string_view key, const auto& value) {
    text += fmt::format("{}={}\n", key, value);
  };
  add("images", channels * info.extent.z * info.frames);
  if (channels > 1) add("channels", channels);
  if (info.extent.z > 1) add("slices", info.extent.z);
  if (info.frames > 1) add("frames", info.frames);
  if (channels > 1 || info.frames > 1) add("hyperstack", "true");
  const std::string_view mode = metadata_of(info, metadata_key::imagej_mode);
  if (channels > 1) add("mode", mode.empty() ? "grayscale" : mode);
  if (const std::vector<double> limits = display_limits(info); limits.size() == 2) {
    add("min", limits[0]);
    add("max", limits[1]);
  }
  text += imagej_calibration(info);
  if (is_calibrated(geometry)) {
    add("unit", geometry.unit.empty()   ? "pixel"
                : geometry.unit == "um" ? "micron"
                                        : escape(geometry.unit));
  }
  if (geometry.spacing[2]) add("spacing", *geometry.spacing[2]);
  if (geometry.frame_seconds) add("finterval", *geometry.frame_seconds);
  for (int axis = 0; geometry.origin && axis < 3; ++axis) {
    add(origin_keys[axis], 0 - (*geometry.origin)[axis] / geometry.spacing[axis].value_or(1));
  }
  return text;
}

bool has_imagej_luts(const ImageInfo& info) {
  const std::string_view luts = metadata_of(info, metadata_key::imagej_luts);
  for (std::size_t i = 0; i < luts.size(); ++i) {
    if (luts[i] != static_cast<char>(i % 256)) return true;
  }
  return false;
}

void set_imagej_display(Directory& first_page, const ImageInfo& info) {
  std::string_view luts = metadata_of(info, metadata_key::imagej_luts);
  if (std::ssize(luts) != lut_bytes * info.channels) luts = {};
  if (info.channels == 1) {
    // The page stays grey, so that other programs go on reading its values, and not colours.
    std::vector<Index> map;
    for (const unsigned char level : luts) map.push_back(Index{level} * 257);
    if (!map.empty() && has_imagej_luts(info)) first_page.set(TIFFTAG_COLORMAP, TIFF_SHORT, map);
    return;
  }
  std::string header = to_bytes(block_kind("IJIJ"), 4, std::endian::little), ranges;
  std::vector<Index> sizes{0};
  const auto announce = [&](std::string_view kind, Index count, Index bytes_each) {
    header += to_bytes(block_kind(kind), 4, std::endian::little) +
              to_bytes(count, 4, std::endian::little);
    sizes.insert(sizes.end(), count, bytes_each);
  };
  for (const double limit : display_limits(info))
    ranges += to_bytes(std::bit_cast<std::uint64_t>(limit), 8, std::endian::little);
  if (!ranges.empty()) announce("rang", 1, std::ssize(ranges));
  if (!luts.empty()) announce("luts", info.channels, lut_bytes);
  if (sizes.size() == 1) return;
  sizes[0] = std::ssize(header);
  first_page.set(block_sizes_tag, TIFF_LONG, sizes);
  first_page.set_bytes(blocks_tag, TIFF_BYTE, header.append(ranges).append(luts));
}

void set_imagej_resolution(Directory& page, const ImageInfo& info) {
  const bool for_printing = metadata_of(info, metadata_key::resolution_unit) != "none";
  if (!is_calibrated(info.geometry) && for_printing) return;
  page.erase(TIFFTAG_RESOLUTIONUNIT);
  for (const auto& [axis, tag] :
       {std::pair{0, TIFFTAG_XRESOLUTION}, std::pair{1, TIFFTAG_YRESOLUTION}}) {
    page.erase(tag);
    if (const auto spacing = info.geometry.spacing[axis]) {
      page.set(tag, nearest_rational(1 / *spacing).value());
      page.set(TIFFTAG_RESOLUTIONUNIT, TIFF_SHORT, {RESUNIT_NONE});
    }
  }
}

}  // namespace gpuimg
