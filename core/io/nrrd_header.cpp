#include "core/io/nrrd_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/io/header_text.hpp"
#include "core/io/limits.hpp"

namespace gpuimg {
namespace {
using namespace header_text;

// By PixelType. The first spelling is the one written. NRRD has no half floats, so ours are
// opaque blocks, which no other reader takes for integers.
constexpr std::array<std::string_view, 11> type_spellings{
    "uint8|uint8_t|uchar|unsigned char",
    "int8|int8_t|signed char",
    "uint16|uint16_t|ushort|unsigned short|unsigned short int",
    "int16|int16_t|short|short int|signed short|signed short int",
    "uint32|uint32_t|uint|unsigned int",
    "int32|int32_t|int|signed int",
    "uint64|uint64_t|ulonglong|unsigned long long|unsigned long long int",
    "int64|int64_t|longlong|long long|long long int|signed long long|signed long long int",
    "block",
    "float",
    "double"};

// Our own keys, for what NRRD has no field for.
constexpr const char* half_key = "gpuimg_half_float";
constexpr const char* grey_alpha_key = "gpuimg_grey_alpha";
constexpr const char* unknown_spacing_key = "gpuimg_unknown_spacing";  // Letters of "xyz".
std::string channel_name_key(Index channel) { return fmt::format("gpuimg_channel_{}", channel); }

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '\n' || letter == '\\') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter;
  }
  return escaped;
}

std::string unescape(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool escaped = text[i] == '\\' && i + 1 < text.size();
    if (escaped) ++i;
    plain += escaped && text[i] == 'n' ? '\n' : text[i];
  }
  return plain;
}

// The "field: value" and "key:=value" lines of a header.
class Lines {
 public:
  explicit Lines(std::string_view text) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    if (!text.starts_with("NRRD000")) throw Error("it does not start with NRRD000");
    for (auto end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
      text.remove_prefix(end + 1);
      const std::string_view line = trim(text.substr(0, text.find('\n')));
      if (line.empty()) break;
      if (!line.starts_with('#')) add(line);
    }
  }

  // Both are empty where the header has no such line.
  std::string_view field(std::string_view name) const { return find(fields_, field_id(name)); }
  std::string_view key(const std::string& name) const { return find(keys_, name); }

  [[noreturn]] void reject(std::string_view name) const {
    if (field(name).empty()) throw Error(fmt::format("it has no \"{}\" line", name));
    throw Error(fmt::format("\"{}: {}\" is not understood", name, excerpt(field(name))));
  }

  template <class Number>
  std::vector<Number> numbers(std::string_view name, std::string_view text) const {
    std::vector<Number> values;
    for (const std::string_view word : split(text, " \t,()")) {
      const auto value = parse<Number>(word);
      if (!value) reject(name);
      values.push_back(*value);
    }
    return values;
  }

  Index integer_or_zero(std::string_view name) const {
    const auto values = numbers<Index>(name, field(name));
    return values.empty() ? 0 : values.front();
  }

  Vector3 vector(std::string_view name, std::string_view text) const {
    const auto values = numbers<double>(name, text);
    if (values.empty()) reject(name);
    Vector3 vector{};
    std::copy_n(values.begin(), std::min(values.size(), vector.size()), vector.begin());
    return vector;
  }

 private:
  using Map = std::map<std::string, std::string_view>;

  // NRRD takes "byte skip" and "byteskip" alike.
  static std::string field_id(std::string_view name) {
    std::string id = lower_case(name);
    std::erase(id, ' ');
    return id;
  }

  static std::string_view find(const Map& map, const std::string& name) {
    const auto entry = map.find(name);
    return entry == map.end() ? std::string_view{} : entry->second;
  }

  void add(std::string_view line) {
    const auto colon = line.find(':');
    if (colon == std::string_view::npos) return;  // A name in a list of data files.
    const std::string_view name = line.substr(0, colon), rest = line.substr(colon + 1);
    if (rest.starts_with('=')) {
      keys_[std::string(name)] = rest.substr(1);
    } else {
      fields_[field_id(name)] = trim(rest);
    }
  }

  Map fields_, keys_;
};

PixelType parse_type(const Lines& lines) {
  const std::string name = lower_case(lines.field("type"));
  if (name == "block" && lines.key(half_key).empty()) lines.reject("type");
  for (std::size_t type = 0; type < type_spellings.size(); ++type) {
    if (std::ranges::count(split(type_spellings.at(type), "|"), name) > 0) {
      return static_cast<PixelType>(type);
    }
  }
  lines.reject("type");
}

// One entry for each axis, "none" or a vector; or no entries.
std::vector<std::string_view> direction_entries(const Lines& lines) {
  std::vector<std::string_view> entries;
  for (std::string_view rest = lines.field("space directions"); !rest.empty();) {
    const auto length = std::min(rest.find_first_of(rest[0] == '(' ? ")" : " \t("), rest.size());
    entries.push_back(rest.substr(0, length));
    rest = trim(rest.substr(length + (rest.substr(length).starts_with(')') ? 1 : 0)));
  }
  return entries;
}

void parse_axes(const Lines& lines, NrrdHeader& header) {
  const auto sizes = lines.numbers<Index>("sizes", lines.field("sizes"));
  if (sizes.empty()) lines.reject("sizes");
  if (lines.integer_or_zero("dimension") != std::ssize(sizes)) lines.reject("dimension");
  const std::string all_kinds = lower_case(lines.field("kinds"));
  const auto kinds = split(all_kinds);
  const auto directions = direction_entries(lines);
  if (!kinds.empty() && kinds.size() != sizes.size()) lines.reject("kinds");
  if (!directions.empty() && directions.size() != sizes.size()) lines.reject("space directions");

  ImageInfo& info = header.info;
  int spatial = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::string_view kind = kinds.empty() ? "none" : kinds[i];
    const bool unsaid = kind == "none" || kind == "???";
    const bool is_domain = kind == "domain" || kind == "space" ||
                           (unsaid && (directions.empty() || directions[i] != "none"));
    Axis axis = Axis::channel;
    if (is_domain && spatial < 3) {
      axis = static_cast<Axis>(spatial);
      info.extent[spatial++] = sizes[i];
    } else if (is_domain || kind == "time") {
      axis = Axis::frame;
      info.frames = sizes[i];
    } else {
      info.channels = sizes[i];
      if (kind == "rgb-color" && sizes[i] == 3) info.colour = ColourModel::rgb;
      if (kind == "rgba-color" && sizes[i] == 4) info.colour = ColourModel::rgba;
    }
    if (std::ranges::count(header.axes, axis) > 0) lines.reject(kinds.empty() ? "sizes" : "kinds");
    header.axes.push_back(axis);
  }
}

void parse_channels(const Lines& lines, ImageInfo& info) {
  if (info.channels == 2 && !lines.key(grey_alpha_key).empty()) {
    info.colour = ColourModel::grey_alpha;
  }
  for (Index channel = 0; channel < std::min(info.channels, max_channels); ++channel) {
    const std::string_view name = lines.key(channel_name_key(channel));
    if (name.empty()) continue;
    info.channel_names.resize(channel + 1);
    info.channel_names.back() = unescape(name);
  }
  if (!info.channel_names.empty()) info.channel_names.resize(std::min(info.channels, max_channels));
}

// The first of the quoted strings that is not empty.
std::string first_unit(std::string_view units) {
  for (const std::string_view piece : split(units, "\"")) {
    if (!trim(piece).empty()) return unescape(piece);
  }
  return {};
}

Geometry parse_geometry(const Lines& lines, const std::vector<Axis>& axes) {
  Geometry geometry;
  const auto spacings = lines.numbers<double>("spacings", lines.field("spacings"));
  if (!spacings.empty() && spacings.size() != axes.size()) lines.reject("spacings");
  const auto entries = direction_entries(lines);
  std::array<Vector3, 3> directions{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] > Axis::z) continue;
    const auto axis = static_cast<std::size_t>(axes[i]);
    double length = spacings.empty() ? 0 : std::abs(spacings[i]);
    if (!entries.empty() && entries[i] != "none") {
      const Vector3 step = lines.vector("space directions", entries[i]);
      length = std::hypot(step[0], step[1], step[2]);
      if (!std::isnormal(length)) continue;
      directions.at(axis) = {step[0] / length, step[1] / length, step[2] / length};
    }
    const bool unknown = std::ranges::count(lines.key(unknown_spacing_key), "xyz"[axis]) > 0;
    if (std::isnormal(length) && !unknown) geometry.spacing.at(axis) = length;
  }
  if (!entries.empty()) geometry.directions = directions;
  if (const auto origin = lines.field("space origin"); !origin.empty()) {
    geometry.origin = lines.vector("space origin", origin);
  }
  geometry.unit = first_unit(lines.field("space units"));
  if (geometry.unit.empty()) geometry.unit = first_unit(lines.field("units"));
  const std::string space = lower_case(lines.field("space"));
  if (space == "lps" || space == "left-posterior-superior") geometry.world = World::lps;
  if (space == "ras" || space == "right-anterior-superior") geometry.world = World::ras;
  return geometry;
}

std::string repeat(std::string_view text, int count) {
  std::string repeated;
  for (int i = 0; i < count; ++i) repeated += text;
  return repeated;
}

std::string format_vector(const Vector3& vector, double scale) {
  return fmt::format(" ({},{},{})", vector[0] * scale, vector[1] * scale, vector[2] * scale);
}

// NRRD allows either a place in a space, or bare spacings.
std::string format_geometry(const Geometry& geometry, int other_axes) {
  const auto& spacing = geometry.spacing;
  std::string unit = escape(geometry.unit);
  std::erase(unit, '"');
  const std::string units = repeat(fmt::format(" \"{}\"", unit), 3);
  std::string text;
  if (!geometry.origin && !geometry.directions && geometry.world == World::unknown) {
    if (spacing[0] || spacing[1] || spacing[2]) {
      text +=
          fmt::format("spacings: {} {} {}{}\n", spacing[0].value_or(NAN), spacing[1].value_or(NAN),
                      spacing[2].value_or(NAN), repeat(" nan", other_axes));
    }
    if (!unit.empty()) text += "units:" + units + repeat(" \"\"", other_axes) + "\n";
    return text;
  }
  text += geometry.world == World::lps   ? "space: left-posterior-superior\n"
          : geometry.world == World::ras ? "space: right-anterior-superior\n"
                                         : "space dimension: 3\n";
  const auto directions =
      geometry.directions.value_or(std::array<Vector3, 3>{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}});
  std::string unknown;
  text += "space directions:";
  for (int axis = 0; axis < 3; ++axis) {
    text += format_vector(directions.at(axis), spacing.at(axis).value_or(1));
    if (!spacing.at(axis)) unknown += "xyz"[axis];
  }
  text += repeat(" none", other_axes) + "\n";
  if (!unit.empty()) text += "space units:" + units + "\n";
  if (geometry.origin) text += "space origin:" + format_vector(*geometry.origin, 1) + "\n";
  if (!unknown.empty()) text += fmt::format("{}:={}\n", unknown_spacing_key, unknown);
  return text;
}

}  // namespace

NrrdHeader parse_nrrd_header(std::string_view text) {
  const Lines lines(text);
  NrrdHeader header;
  header.info.type = parse_type(lines);
  parse_axes(lines, header);
  parse_channels(lines, header.info);
  header.info.geometry = parse_geometry(lines, header.axes);
  const std::string endian = lower_case(lines.field("endian"));
  if (!endian.empty() && endian != "big" && endian != "little") lines.reject("endian");
  header.big_endian = endian == "big";
  header.encoding = lower_case(lines.field("encoding"));
  if (header.encoding.empty()) lines.reject("encoding");
  header.line_skip = lines.integer_or_zero("line skip");
  header.byte_skip = lines.integer_or_zero("byte skip");
  if (header.byte_skip < -1) lines.reject("byte skip");
  return header;
}

std::string format_nrrd_header(const ImageInfo& info, std::string_view data_file) {
  std::string sizes = fmt::format("{} {} {}", info.extent.x, info.extent.y, info.extent.z);
  std::string kinds = "domain domain domain";
  int other_axes = 0;
  const auto add_axis = [&](Index size, std::string_view kind) {
    if (size == 1) return;
    sizes += fmt::format(" {}", size);
    kinds += fmt::format(" {}", kind);
    ++other_axes;
  };
  add_axis(info.channels, info.colour == ColourModel::rgb    ? "RGB-color"
                          : info.colour == ColourModel::rgba ? "RGBA-color"
                                                             : "list");
  add_axis(info.frames, "time");

  std::string text = fmt::format(
      "NRRD0004\ntype: {}\ndimension: {}\nsizes: {}\nkinds: {}\nendian: little\nencoding: raw\n",
      split(type_spellings.at(static_cast<std::size_t>(info.type)), "|").at(0), 3 + other_axes,
      sizes, kinds);
  if (info.type == PixelType::f16) text += fmt::format("block size: 2\n{}:=1\n", half_key);
  text += format_geometry(info.geometry, other_axes);
  text += "gpuimg_version:=1\n";
  if (info.colour == ColourModel::grey_alpha) text += fmt::format("{}:=1\n", grey_alpha_key);
  for (Index channel = 0; channel < std::ssize(info.channel_names); ++channel) {
    text += fmt::format("{}:={}\n", channel_name_key(channel), escape(info.channel_names[channel]));
  }
  // Without "./", readers would trim a blank, or take LIST for the start of a list of files.
  const bool ambiguous = data_file.starts_with("LIST") || data_file.starts_with(' ');
  std::string name(data_file);
  std::ranges::replace(name, '\n', ' ');
  return text + fmt::format("data file: {}{}\n", ambiguous ? "./" : "", name);
}

}  // namespace gpuimg
