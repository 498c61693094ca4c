#include "core/io/tiff/imagej.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "core/io/header_text.hpp"
#include "core/io/limits.hpp"
#include "core/io/metadata_keys.hpp"
#include "core/io/time_units.hpp"
#include "core/text.hpp"

namespace gpuimg {
namespace {

constexpr std::array<const char*, 3> origin_keys{"xorigin", "yorigin", "zorigin"};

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
  explicit Fields(std::string_view description) {
    for (const std::string_view line : split(description, "\n")) {
      const auto sign = line.find('=');
      if (sign != std::string_view::npos)
        values_[trim(line.substr(0, sign))] = trim(line.substr(sign + 1));
    }
  }

  bool has(std::string_view key) const { return values_.contains(key); }
  std::string text(std::string_view key) const { return has(key) ? unescape(values_.at(key)) : ""; }

  std::optional<double> number(std::string_view key) const {
    const auto value = parse_number<double>(text(key));
    return value && std::isfinite(*value) ? value : std::nullopt;
  }

  Index count(std::string_view key, Index otherwise) const {
    if (!has(key)) return otherwise;
    const Index value = parse_number<Index>(text(key)).value_or(0);
    if (value >= 1 && value <= max_axis_voxels) return value;
    throw damaged_file(fmt::format("the ImageJ description has {}={}, which is no count", key,
                                   excerpt(text(key))));
  }

 private:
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

bool is_calibrated(const Geometry& geometry) { return geometry.has_spacing() || geometry.origin; }

}  // namespace

void apply_imagej(const TiffHandle& tiff, TiffStack& stack, const Warn& warn) {
  const std::string_view description = page_description(tiff);
  if (!description.starts_with("ImageJ=") && !description.starts_with("SCIFIO=")) return;
  const Fields fields(description);
  read_axes(fields, tiff, stack, warn);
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
  if (channels > 1) add("mode", "grayscale");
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
