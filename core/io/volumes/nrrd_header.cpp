#include "core/io/volumes/nrrd_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/io/metadata_keys.hpp"
#include "core/io/time_units.hpp"
#include "core/io/volumes/own_keys.hpp"
#include "core/io/volumes/placement.hpp"

namespace gpuimg {
namespace {

constexpr std::string_view field_names =
    "type|dimension|sizes|encoding|endian|content|number|blocksize|min|max|oldmin|oldmax|datafile|"
    "lineskip|byteskip|sampleunits|spacings|thicknesses|axismins|axismaxs|centers|centerings|"
    "labels|"
    "units|kinds|space|spacedimension|spaceunits|spaceorigin|spacedirections|measurementframe";

bool is_one_of(std::string_view word, std::string_view choices) {
  return std::ranges::count(words_of(choices, "|"), word) > 0;
}

// An empty line parts the header from attached data, unless a line of a header comes next.
bool header_goes_on(std::string_view rest, const HeaderFields& fields) {
  for (rest = trim(rest); rest.starts_with('#');) {
    rest = trim(rest.substr(std::min(rest.find_first_of("\r\n"), rest.size())));
  }
  const std::string_view line = trim(rest.substr(0, rest.find_first_of("\r\n")));
  const auto colon = line.find(':');
  if (colon == std::string_view::npos) return false;
  const std::string_view name = line.substr(0, colon);
  if (!line.substr(colon).starts_with(":=")) {
    return is_one_of(field_id(name), field_names) && !fields.has(name);
  }
  // Few enough raw values spell such a key by chance.
  return name.size() >= 3 &&
         std::ranges::all_of(name, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

// Reads the "field: value" and "key:=value" lines, and finds the data.
void read_lines(InputFile& file, HeaderFields& fields, HeaderFields& keys, StoredArray& array) {
  HeaderLines lines(file);
  if (!trim(lines.peek()).starts_with("NRRD000")) {
    throw Error("it does not start with NRRD000; check that it is a NRRD file");
  }
  bool after_text = false;
  while (const auto line = lines.next()) {
    const bool first_empty = line->empty() && after_text;
    after_text = !line->empty();
    if (first_empty && !fields.has("data file") && !header_goes_on(lines.peek(), fields)) break;
    if (line->empty() || line->starts_with('#') || line->starts_with("NRRD000")) continue;
    const auto colon = line->find(':'), key_end = line->find(":=");
    const std::string name = line->substr(0, colon);
    if (colon != key_end && is_one_of(field_id(name), field_names)) {
      fields.set(name, line->substr(colon + 1));
      if (field_id(name) == "datafile") {
        array.data_files = parse_data_files(fields.text(name), lines);
      }
    } else if (key_end != std::string::npos) {
      keys.set(line->substr(0, key_end), line->substr(key_end + 2));
    } else {
      fields.pass_over(*line);
    }
  }
  if (!fields.has("data file")) array.header_bytes = lines.position();
}

PixelType parse_type(const HeaderFields& fields, const HeaderFields& keys) {
  const std::string name = fields.word("type");
  if (name == "block" && !keys.has(nrrd_half_key)) fields.reject("type");
  for (std::size_t type = 0; type < nrrd_type_spellings.size(); ++type) {
    if (is_one_of(name, nrrd_type_spellings.at(type))) return static_cast<PixelType>(type);
  }
  fields.reject("type");
}

// For each axis a vector, which is empty for "none"; or no entries.
using Steps = std::vector<std::vector<double>>;

Steps parse_vectors(const HeaderFields& fields, std::string_view name) {
  constexpr std::size_t most_axes = 16;
  Steps steps;
  for (std::string_view rest = fields.text(name); !rest.empty();) {
    const bool none = rest.starts_with("none");
    const auto last = none ? 3 : rest.find(')');
    if (last == std::string_view::npos || steps.size() == most_axes) fields.reject(name);
    steps.push_back(fields.numbers_in<double>(name, none ? "" : rest.substr(0, last)));
    if (!to_vector(steps.back())) steps.back().clear();
    rest = trim(rest.substr(last + 1));
  }
  return steps;
}

Index count_placed(const Steps& steps) {
  return std::ranges::count_if(steps, [](const auto& step) { return !step.empty(); });
}

// What the "space" and "space dimension" fields say.
struct NrrdSpace {
  enum Name { unnamed, ras, las, lps, not_anatomical };
  Name name = unnamed;
  std::size_t dimension = 3;  // The length of every vector.
};

NrrdSpace parse_space(HeaderFields& fields, const Steps& steps) {
  std::string word = fields.word("space");
  std::erase_if(word, [](char letter) { return letter == '-' || letter == ' ' || letter == '_'; });
  const bool has_time = word.ends_with("time") || is_one_of(word, "rast|last|lpst");
  if (has_time) word.resize(word.size() - (word.ends_with("time") ? 4 : 1));
  NrrdSpace space;
  if (is_one_of(word, "ras|rightanteriorsuperior")) {
    space.name = NrrdSpace::ras;
  } else if (is_one_of(word, "las|leftanteriorsuperior")) {
    space.name = NrrdSpace::las;
  } else if (is_one_of(word, "lps|leftposteriorsuperior")) {
    space.name = NrrdSpace::lps;
  } else if (is_one_of(word, "scannerxyz|3drighthanded|3dlefthanded")) {
    space.name = NrrdSpace::not_anatomical;
  } else if (fields.has("space")) {
    fields.pass_over(fmt::format("space: {}", fields.text("space")));
  }
  const Index placed = count_placed(steps);
  const Index usual = space.name == NrrdSpace::unnamed && placed > 0 ? placed : has_time ? 4 : 3;
  const Index dimension = fields.integer("space dimension", usual);
  if (dimension < 1) fields.reject("space dimension");
  space.dimension = dimension;
  for (const auto& step : steps) {
    if (!step.empty() && step.size() != space.dimension) {
      fields.reject_count("space directions", space.dimension);
    }
  }
  return space;
}

// What each axis of the file is; nothing for a spare one of size 1.
using Roles = std::vector<std::optional<Axis>>;

// A misspelt "domain" must not turn an axis into channels. Any name with a hyphen passes: those
// are all vectors, colours or matrices.
bool is_kind(std::string_view word) {
  return word.find('-') != std::string_view::npos ||
         is_one_of(word,
                   "domain|space|time|list|point|vector|normal|stub|scalar|complex|quaternion|none|"
                   "???|rgb|rgbcolor|rgba|rgbacolor|hsv|hsvcolor|xyz|xyzcolor");
}

Roles parse_axes(const HeaderFields& fields, const std::vector<Index>& sizes, const Steps& steps,
                 StoredArray& array) {
  const std::string all_kinds = fields.word("kinds");
  const auto kinds = words_of(all_kinds);
  if (!kinds.empty() && kinds.size() != sizes.size()) fields.reject("kinds");
  if (!steps.empty() && steps.size() != sizes.size()) fields.reject("space directions");
  if (!std::ranges::all_of(kinds, is_kind)) fields.reject("kinds");
  const Index placed = count_placed(steps);

  ImageInfo& info = array.info;
  Roles roles(sizes.size());
  const auto is_free = [&](Axis axis) { return std::ranges::count(array.axes, axis) == 0; };
  int spatial = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::string_view kind = kinds.empty() ? "none" : kinds[i];
    const bool has_step = placed > 0 && !steps[i].empty();
    const bool is_domain = is_one_of(kind, "domain|space") ||
                           (is_one_of(kind, "none|???") && (placed == 0 || has_step));
    if (is_domain && spatial < 3 && (has_step || placed < 3)) {
      roles[i] = static_cast<Axis>(spatial);
      info.extent[spatial++] = sizes[i];
    } else if (sizes[i] == 1) {
      continue;
    } else if (!is_domain && kind != "time" && is_free(Axis::channel)) {
      roles[i] = Axis::channel;
      info.channels = sizes[i];
      if (kind == "rgb-color" && sizes[i] == 3) info.colour = ColourModel::rgb;
      if (kind == "rgba-color" && sizes[i] == 4) info.colour = ColourModel::rgba;
    } else if (is_free(Axis::frame)) {
      roles[i] = Axis::frame;
      info.frames = sizes[i];
    } else {
      throw Error("it has more axes than x, y, z, channels and time; export a part of it");
    }
    array.axes.push_back(roles[i].value_or(Axis::x));
  }
  if (array.axes.empty()) array.axes = {Axis::x};
  return roles;
}

// The string with this index, in a field of quoted strings.
std::string quoted_entry(std::string_view text, std::size_t index) {
  for (auto open = text.find('"'); open != std::string_view::npos; --index) {
    const auto close = text.find('"', open + 1);
    if (index == 0) return unescape_line(text.substr(open + 1, close - open - 1));
    open = close == std::string_view::npos ? close : text.find('"', close + 1);
  }
  return {};
}

// A slice that lies askew in space has no z of its own, but needs one that is not in its plane.
void complete_directions(Directions& axes) {
  const Vector3 &u = axes[0], &v = axes[1];
  if (u[2] == 0 && v[2] == 0) return;
  Geometry normal;
  const Vector3 cross{u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2],
                      u[0] * v[1] - u[1] * v[0]};
  set_direction(normal, 2, cross);
  axes[2] = normal.directions.value_or(unturned)[2];
}

// Geometry has one unit, so the world's axes must share theirs.
void check_units(HeaderFields& fields) {
  for (const std::string_view name : {"units", "space units"}) {
    if (fields.has(name) && !fields.text(name).starts_with('"')) {
      fields.pass_over(fmt::format("{}: {}", name, fields.text(name)));
    }
  }
  const auto unit = [&](std::size_t axis) {
    return standard_unit(quoted_entry(fields.text("space units"), axis));
  };
  for (const std::size_t axis : {1, 2}) {
    if (unit(axis) != unit(0) && Geometry{.unit = unit(axis)}.in_unit(unit(0))) {
      throw Error("its \"space units\" differ from axis to axis; give all in one unit");
    }
  }
}

// ITK takes any place that is not RAS or LAS for LPS. Our own files name the world if they know it.
void apply_space(NrrdSpace::Name space, bool is_own, Geometry& geometry) {
  const bool is_placed = geometry.origin || geometry.directions;
  if (space == NrrdSpace::lps || (is_placed && !is_own)) geometry.world = World::lps;
  if (space == NrrdSpace::ras) geometry.world = World::ras;
  if (space != NrrdSpace::las) return;
  geometry.world = World::lps;
  geometry.directions = geometry.directions.value_or(unturned);
  for (Vector3& axis : *geometry.directions) axis[1] = 0 - axis[1];
  if (geometry.origin) (*geometry.origin)[1] = 0 - (*geometry.origin)[1];
}

Geometry parse_geometry(const HeaderFields& fields, const Steps& steps, const Roles& roles,
                        const NrrdSpace& space) {
  Geometry geometry;
  const auto spacings = fields.numbers<double>("spacings", roles.size());
  const auto mins = fields.numbers<double>("axis mins", roles.size());
  const auto centres = words_of(fields.text(fields.first_of({"centers", "centerings"})));
  const std::string_view space_units = fields.text("space units");
  geometry.unit = standard_unit(quoted_entry(space_units, 0));
  for (std::size_t i = 0; i < roles.size(); ++i) {
    const Axis role = roles[i].value_or(Axis::channel);
    if (role == Axis::channel) continue;
    const bool in_space = !steps.empty() && !steps[i].empty();
    const double spacing = spacings.empty() ? NAN : spacings[i];
    const std::string unit = quoted_entry(fields.text("units"), i);
    if (role == Axis::frame) {
      geometry.frame_seconds =
          in_space ? in_seconds(steps[i].back(), quoted_entry(space_units, steps[i].size() - 1))
                   : in_seconds(spacing, unit);
      continue;
    }
    const int axis = static_cast<int>(role);
    if (in_space) {
      geometry.spacing.at(axis) = set_direction(geometry, axis, steps[i]);
    } else {
      set_step(geometry, axis, spacing);
    }
    // Each axis may have a unit of its own, but Geometry has one.
    const std::string own = standard_unit(in_space ? "" : unit);
    if (geometry.unit.empty()) geometry.unit = own;
    const auto factor = Geometry{.spacing = {1.0}, .unit = own}.in_unit(geometry.unit);
    const double scale = factor ? factor->spacing[0].value_or(1) : 1;
    if (auto& step = geometry.spacing.at(axis)) *step *= scale;
    if (!mins.empty() && std::isfinite(mins[i] + spacing)) {
      const bool node = i < centres.size() && centres[i] == "node";
      if (!geometry.origin) geometry.origin = Vector3{};
      geometry.origin->at(axis) = (mins[i] + (node ? 0 : spacing / 2)) * scale;
    }
  }
  if (geometry.directions && std::ranges::count(roles, Axis::z) == 0) {
    complete_directions(*geometry.directions);
  }
  if (fields.has("space origin") && fields.word("space origin") != "none") {
    geometry.origin = to_vector(fields.numbers<double>("space origin", space.dimension));
  }
  return geometry;
}

void parse_storage(const HeaderFields& fields, StoredArray& array) {
  const std::string encoding = fields.word("encoding"), endian = fields.word("endian");
  if (is_one_of(encoding, "gzip|gz")) {
    array.encoding = Encoding::deflate;
  } else if (is_one_of(encoding, "ascii|text|txt")) {
    array.encoding = Encoding::text;
  } else if (encoding.empty()) {
    fields.reject("encoding");
  } else if (encoding != "raw") {
    throw Error(
        fmt::format("the encoding {} is not read; save it as raw or gzip", excerpt(encoding)));
  }
  if (!endian.empty() && !is_one_of(endian, "big|little")) fields.reject("endian");
  array.big_endian = endian == "big";
  if (endian.empty() && size_of(array.info.type) > 1 && array.encoding != Encoding::text) {
    array.warnings.emplace_back(
        "there is no \"endian\" line, so little is assumed; add \"endian: little\" or \"endian: "
        "big\"");
  }
  array.line_skip = fields.integer("line skip", 0);
  if (array.line_skip < 0) fields.reject("line skip");
  const Index skip = fields.integer("byte skip", 0);
  if (skip < -1 || skip > max_values) fields.reject("byte skip");
  (array.encoding == Encoding::deflate && skip > 0 ? array.inflated_skip : array.byte_skip) = skip;
}

// No writer keeps the measurement frame, and without one ITK takes components for LPS.
bool needs_measurement_frame(const HeaderFields& fields, NrrdSpace::Name space) {
  const Steps frame = parse_vectors(fields, "measurement frame");
  if (frame.empty()) return false;
  if (space == NrrdSpace::ras || space == NrrdSpace::las) return true;
  for (std::size_t axis = 0; axis < std::min<std::size_t>(frame.size(), 3); ++axis) {
    if (to_vector(frame[axis]) != unturned.at(axis)) return true;
  }
  return false;
}

}  // namespace

StoredArray read_nrrd_header(InputFile& file) {
  HeaderFields fields, keys;
  StoredArray array;
  read_lines(file, fields, keys, array);
  array.info.type = parse_type(fields, keys);
  const std::vector<Index> sizes = fields.sizes("sizes", "dimension");
  const Steps steps = parse_vectors(fields, "space directions");
  const NrrdSpace space = parse_space(fields, steps);
  const Roles roles = parse_axes(fields, sizes, steps, array);
  check_units(fields);
  array.info.geometry = parse_geometry(fields, steps, roles, space);
  apply_space(space.name, has_own_keys(keys), array.info.geometry);
  apply_own_keys(keys, array.info);
  array.most_data_files = array.data_files.most_for(sizes);
  array.warnings = fields.warnings();
  parse_storage(fields, array);
  if (keys.has("DWMRI_b-value") || keys.has("Segment0_ID") || keys.has("Segment0_Name")) {
    array.info.metadata[metadata_key::left_behind] = "diffusion or segment keys of the NRRD header";
  } else if (array.info.channels > 1 && needs_measurement_frame(fields, space.name)) {
    array.info.metadata[metadata_key::left_behind] =
        "axes of its vectors (the measurement frame), which differ from LPS,";
  }
  return array;
}

}  // namespace gpuimg
