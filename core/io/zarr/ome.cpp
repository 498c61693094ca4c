#include "core/io/zarr/ome.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/image/visit_type.hpp"
#include "core/io/header_text.hpp"
#include "core/io/limits.hpp"
#include "core/io/time_units.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

using Attributes = nlohmann::json;

constexpr std::string_view axis_letters = "xyzct";
constexpr std::array world_names{"unknown", "RAS", "LPS"};
constexpr std::array colour_names{"none", "grey-alpha", "rgb", "rgba"};
// For what OME-Zarr has no field for.
constexpr const char* own_attribute = "gpuimg";

// Version 0.5 keeps everything under one key.
const Attributes& ome_of(const ZarrNode& node) {
  return node.attributes.contains("ome") ? node.attributes["ome"] : node.attributes;
}

fs::path inside(const fs::path& folder, const std::string& name) {
  const fs::path path = fs::path(name).lexically_normal();
  if (name.empty() || name.find('\0') != std::string::npos || path.is_absolute() ||
      *path.begin() == ".." || path == ".")
    throw damaged_file(fmt::format(
        "the path \"{}\" in its metadata leads to nothing inside the store", excerpt(name)));
  return folder / path;
}

// The images of a plate, a well, a group of labels or what bioformats2raw wrote.
std::vector<fs::path> series_in(const ZarrNode& group) {
  const Attributes& ome = ome_of(group);
  std::vector<fs::path> images;
  const auto add_fields = [&](const ZarrNode& well) {
    for (const Attributes& image : ome_of(well).at("well").at("images"))
      images.push_back(inside(well.folder, image.at("path")));
  };
  std::set<fs::path> wells;
  for (const Attributes& well : member(member(ome, "plate"), "wells")) {
    // A plate may list wells that were never imaged.
    if (const fs::path path = inside(group.folder, well.at("path"));
        wells.insert(path).second && is_zarr_node(path))
      add_fields(ZarrNode(path));
  }
  if (ome.contains("well")) add_fields(group);
  for (const Attributes& name : member(ome, "labels")) images.push_back(inside(group.folder, name));
  if (!images.empty() || !ome.contains("bioformats2raw.layout")) return images;
  if (is_zarr_node(group.folder / "OME")) {
    const ZarrNode list(group.folder / "OME");
    for (const Attributes& name : member(ome_of(list), "series"))
      images.push_back(inside(group.folder, name));
  }
  if (!images.empty()) return images;
  while (is_zarr_node(group.folder / std::to_string(images.size())))
    images.push_back(group.folder / std::to_string(images.size()));
  return images;
}

Error no_image_in(const fs::path& group) {
  std::error_code ignored;
  fs::path first;
  for (const fs::path& child : fs::directory_iterator(group, ignored)) {
    if ((first.empty() || child < first) && is_zarr_node(child)) first = child;
  }
  if (first.empty()) return damaged_file("the store holds no image");
  return Error{fmt::format("it is a group, and no OME-Zarr image; name what lies in it, such as {}",
                           first.string())};
}

// By their names, and else by their types. Without either they are NumPy's, or for five OME's.
std::vector<int> axes_from(const Attributes& described, Index count) {
  if (count < 1 || count > 5)
    throw Error(
        fmt::format("the array has {} dimensions; reshape it to (y, x), (z, y, x), (t, z, y, x) or "
                    "(t, c, z, y, x)",
                    count));
  std::vector<int> axes{frame_axis, channel_axis, 2, 1, 0};
  if (count < 5) axes.erase(axes.begin() + 1);
  axes.erase(axes.begin(), axes.end() - count);
  if (described.is_null()) return axes;
  if (!described.is_array() || std::ssize(described) != count)
    throw damaged_file(fmt::format("its metadata name {} axes for an array of {} dimensions",
                                   described.size(), count));
  for (Index i = count - 1, spaces = 0; i >= 0; --i) {
    const Attributes &axis = described[i], &type = member(axis, "type");
    const std::string name =
        to_lower((axis.is_string() ? axis : axis.at("name")).get<std::string>());
    const auto letter = name.size() == 1 ? axis_letters.find(name) : std::string::npos;
    axes[i] = type == "time"                ? frame_axis
              : type == "channel"           ? channel_axis
              : letter != std::string::npos ? static_cast<int>(letter)
              : type == "space"             ? static_cast<int>(std::min<Index>(spaces, 2))
                                            : channel_axis;
    spaces += axes[i] < 3 ? 1 : 0;
  }
  if (std::set(axes.begin(), axes.end()).size() < axes.size())
    throw Error("two of its axes are of one kind; save it with at most t, c, z, y and x");
  return axes;
}

ZarrImage image_of(const ZarrNode& node, const Attributes& axes) {
  if (node.array.is_null())
    throw damaged_file(node.folder.string() + " should be an array, but is a group");
  ZarrArray array = node.to_array(axes_from(axes, node.dimensions()));
  ImageInfo info{.extent = extent_of(array.shape),
                 .channels = array.shape[channel_axis],
                 .frames = array.shape[frame_axis],
                 .type = array.type};
  info.chunks = {extent_of(array.chunk), array.chunk_bytes()};
  check_limits(info);
  return {std::move(info), std::move(array)};
}

// Names count only if they are all known.
ZarrImage bare_image(const ZarrNode& node, const Warn& warn) {
  std::vector<std::string> names = node.dimension_names();
  Index known = 0;
  for (std::string& name : names) {
    name = to_lower(name);
    if (name == "time" || name == "channel") name.resize(1);
    known += name.size() == 1 && axis_letters.find(name) != std::string::npos ? 1 : 0;
  }
  const bool are_known = known == node.dimensions();
  if (known > 0 && !are_known)
    warn(
        "some of its dimensions' names are not t, c, z, y or x, so they go by their order, with x "
        "last; check them with `gpuimg info`");
  return image_of(node, are_known ? Attributes(names) : Attributes());
}

// Along each axis, from a voxel's number to its place.
struct AxisMaps {
  std::array<double, 5> scale{1, 1, 1, 1, 1}, shift{};
  bool is_shifted = false;

  AxisMaps(const Attributes& multiscale, Index level, const std::vector<int>& axes) {
    for (const Attributes* owner : {&multiscale.at("datasets").at(level), &multiscale}) {
      for (const Attributes& transform : member(*owner, "coordinateTransformations"))
        apply(transform, axes);
    }
  }

  void apply(const Attributes& transform, const std::vector<int>& axes) {
    const std::string type = transform.at("type");
    if (type == "identity") return;
    if (type != "scale" && type != "translation")
      throw Error(fmt::format(
          "the transform \"{}\" is not read; name a level's folder in the store", excerpt(type)));
    const auto values = transform.at(type).get<std::vector<double>>();
    if (values.size() != axes.size())
      throw damaged_file(
          fmt::format("its {} has {} numbers for {} axes", type, values.size(), axes.size()));
    is_shifted |= type == "translation";
    for (auto value = values.begin(); const int axis : axes) {
      if (type == "scale") scale[axis] *= *value;
      shift[axis] = type == "scale" ? shift[axis] * *value : shift[axis] + *value;
      if (++value; !std::isfinite(scale[axis] + shift[axis]))
        throw damaged_file("a scale or translation is too large");
    }
  }
};

template <class Enum, std::size_t Count>
Enum named(const std::array<const char*, Count>& names, const Attributes& name) {
  const auto* const found =
      std::ranges::find_if(names, [&](const char* own) { return name == own; });
  return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
}

Geometry geometry_of(const Attributes& multiscale, Index level, const std::vector<int>& axes,
                     const Attributes& own, const Warn& warn) {
  std::array<std::string, 5> units;
  for (auto axis = axes.begin(); const Attributes& described : member(multiscale, "axes")) {
    const Attributes& unit = member(described, "unit");
    units[*axis++] = unit.is_null() ? "" : unit.get<std::string>();
  }
  const AxisMaps finest(multiscale, 0, axes), maps(multiscale, level, axes);
  Geometry geometry{.unit = standard_unit(units[0]),
                    .world = named<World>(world_names, member(own, "world"))};
  if (own.contains("directions")) geometry.directions = own["directions"].get<Directions>();
  if (!units[frame_axis].empty())
    geometry.frame_seconds = in_seconds(maps.scale[frame_axis], units[frame_axis]);
  // A scale is required, so a 1 with no unit stands for none.
  const bool has_lengths = maps.scale[0] != 1 || maps.scale[1] != 1 || maps.scale[2] != 1;
  Vector3 origin{};
  for (const int axis : axes) {
    if (axis > 2) continue;
    const Geometry one{.spacing = {1}, .unit = standard_unit(units[axis])};
    const double factor = one.in_unit(geometry.unit).value_or(one).spacing[0].value_or(1);
    if (maps.scale[axis] <= 0) {
      warn(fmt::format("its scale along {} is {}, and is left out; give --spacing",
                       axis_letters[axis], maps.scale[axis]));
    } else if (!one.unit.empty() ||
               (geometry.unit.empty() ? has_lengths : finest.scale[axis] != 1)) {
      geometry.spacing[axis] = maps.scale[axis] * factor;
    }
    origin[axis] += finest.shift[axis] * factor;
    for (int i = 0; i < 3; ++i)
      origin[i] += (maps.shift[axis] - finest.shift[axis]) * factor *
                   geometry.directions.value_or(unturned)[axis][i];
  }
  if (maps.is_shifted) geometry.origin = origin;
  return geometry;
}

ZarrImage level_of(const ZarrNode& group, Index level, const Warn& warn) {
  const Attributes &ome = ome_of(group), &multiscale = ome.at("multiscales").at(0),
                   &own = member(group.attributes, own_attribute);
  const Attributes& version = member(ome.contains("version") ? ome : multiscale, "version");
  if (version.is_string() && (version < "0.1" || version >= "0.6"))
    throw Error(fmt::format(
        "OME-Zarr {} is not read; save it as 0.4 or 0.5, or name a level's folder in the store",
        excerpt(version.get<std::string>())));
  if (member(own, "version") > 1) throw Error("a newer gpuimg wrote it; use that one");
  const Index levels = std::ssize(multiscale.at("datasets"));
  if (level >= levels && levels > 0)
    throw Error(fmt::format("it has {} level{}; give a --level below that", levels,
                            levels == 1 ? "" : "s"));
  ZarrImage image =
      image_of(ZarrNode(inside(group.folder, multiscale["datasets"].at(level).at("path"))),
               member(multiscale, "axes"));
  ImageInfo& info = image.info;
  info.levels = levels;
  info.geometry = geometry_of(multiscale, level, image.array.axes, own, warn);
  const auto colour = named<ColourModel>(colour_names, member(own, "colour"));
  if (info.channels == static_cast<Index>(colour) + 1) info.colour = colour;
  std::vector<std::string> names;
  for (const Attributes& channel : member(member(ome, "omero"), "channels")) {
    const Attributes& label = member(channel, "label");
    names.push_back(label.is_string() ? label.get<std::string>() : "");
  }
  if (std::ssize(names) == info.channels && std::ranges::count(names, "") < info.channels)
    info.channel_names = names;
  return image;
}

// An array that is a level of the image above it has that image's axes and geometry.
ZarrImage array_at(const ZarrNode& node, const Warn& warn) {
  const fs::path path = fs::weakly_canonical(node.folder);
  for (const fs::path& above : {path.parent_path(), path.parent_path().parent_path()}) {
    if (!is_zarr_node(above)) continue;
    try {
      const ZarrNode group(above);
      if (!ome_of(group).contains("multiscales")) continue;
      for (Index level = 0;
           const Attributes& dataset : ome_of(group)["multiscales"].at(0).at("datasets")) {
        if (inside(above, dataset.at("path")) == path) return level_of(group, level, warn);
        ++level;
      }
    } catch (const std::exception&) {
      ZarrImage image = bare_image(node, warn);
      warn(
          "the metadata of the image above it cannot be read, so it has no geometry; give "
          "--spacing");
      return image;
    }
  }
  return bare_image(node, warn);
}

std::string ome_unit(const std::string& unit) {
  constexpr std::array<std::array<std::string_view, 2>, 6> names{{{"m", "meter"},
                                                                  {"cm", "centimeter"},
                                                                  {"mm", "millimeter"},
                                                                  {"um", "micrometer"},
                                                                  {"nm", "nanometer"},
                                                                  {"pm", "picometer"}}};
  const auto* const found =
      std::ranges::find(names, unit, [](const auto& pair) { return pair[0]; });
  return found != names.end() ? std::string((*found)[1]) : unit;
}

Json multiscale_of(const ImageInfo& image, const std::vector<Extent>& steps) {
  const Geometry& geometry = image.geometry;
  Json axes, datasets;
  for (const int axis : ome_axes(image)) {
    axes.push_back({{"name", axis_letters.substr(axis, 1)},
                    {"type", axis == frame_axis     ? "time"
                             : axis == channel_axis ? "channel"
                                                    : "space"}});
    if (axis == frame_axis && geometry.frame_seconds) axes.back()["unit"] = "second";
    if (axis < 3 && geometry.spacing[axis] && !geometry.unit.empty())
      axes.back()["unit"] = ome_unit(geometry.unit);
  }
  for (const Extent& step : steps) {
    Json scale, shift;
    for (const int axis : ome_axes(image)) {
      const double spacing = axis < 3             ? geometry.spacing[axis].value_or(1)
                             : axis == frame_axis ? geometry.frame_seconds.value_or(1)
                                                  : 1;
      scale.push_back(axis < 3 ? spacing * real(step[axis]) : spacing);
      shift.push_back(axis < 3 ? geometry.origin.value_or(Vector3{})[axis] +
                                     spacing * real(step[axis] - 1) / 2
                               : 0.0);
    }
    Json transforms = Json::array({{{"type", "scale"}, {"scale", scale}}});
    if (geometry.origin || step != Extent{})
      transforms.push_back({{"type", "translation"}, {"translation", shift}});
    datasets.push_back(
        {{"path", std::to_string(datasets.size())}, {"coordinateTransformations", transforms}});
  }
  return {{"name", "image"}, {"axes", axes}, {"datasets", datasets}, {"type", "mean"}};
}

Json omero_of(const ImageInfo& image, const std::vector<std::array<double, 2>>& windows) {
  constexpr std::array stains{"00FF00", "FF00FF", "00FFFF", "FFFF00"},
      primaries{"FF0000", "00FF00", "0000FF", "FFFFFF"};
  Json channels;
  for (Index channel = 0; const auto& [start, end] : windows) {
    Json window{{"min", start}, {"max", end}, {"start", start}, {"end", end}};
    visit_type(image.type, [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>)
        window.update(
            {{"min", std::numeric_limits<T>::min()}, {"max", std::numeric_limits<T>::max()}});
    });
    const bool is_grey = image.channels == 1 || image.colour == ColourModel::grey_alpha;
    channels.push_back(
        {{"active", !image.is_alpha(channel)},
         {"color", is_grey ? "FFFFFF"
                           : (image.colour == ColourModel::none ? stains : primaries)[channel % 4]},
         {"window", window}});
    if (!image.channel_names.empty()) channels.back()["label"] = image.channel_names[channel];
    ++channel;
  }
  return {{"channels", channels}};
}

}  // namespace

ZarrImage find_zarr_image(const fs::path& path, const ReadOptions& options, const Warn& warn) {
  const ZarrNode node(path);
  const bool is_image = !node.array.is_null() || ome_of(node).contains("multiscales");
  const std::vector<fs::path> images = is_image ? std::vector{path} : series_in(node);
  if (images.empty()) throw no_image_in(path);
  if (options.series.value_or(0) >= std::ssize(images))
    throw Error(fmt::format("it holds {} image{}; give a --series below that", images.size(),
                            images.size() == 1 ? "" : "s"));
  if (images.size() > 1 && !options.series)
    warn(fmt::format(
        "it holds {} images, of which only the first is read; pick one with --series 0 to {}",
        images.size(), images.size() - 1));
  if (node.array.is_null())
    return level_of(is_image ? node : ZarrNode(images[options.series.value_or(0)]), options.level,
                    warn);
  if (options.level > 0) throw Error("it is one array, with no pyramid; leave --level out");
  return array_at(node, warn);
}

std::vector<int> ome_axes(const ImageInfo& image) {
  std::vector<int> axes;
  if (image.frames > 1) axes.push_back(frame_axis);
  if (image.channels > 1) axes.push_back(channel_axis);
  if (image.extent.z > 1 || image.geometry.spacing[2] ||
      image.geometry.origin.value_or(Vector3{})[2] != 0)
    axes.push_back(2);
  axes.insert(axes.end(), {1, 0});
  return axes;
}

Json ome_attributes(const ImageInfo& image, const std::vector<Extent>& steps,
                    const std::vector<std::array<double, 2>>& windows, int zarr_version) {
  Json attributes{{"multiscales", Json::array({multiscale_of(image, steps)})},
                  {"omero", omero_of(image, windows)}};
  if (zarr_version == 2) {
    attributes["multiscales"][0]["version"] = "0.4";
  } else {
    attributes["version"] = "0.5";
    attributes = {{"ome", attributes}};
  }
  Json& own = attributes[own_attribute] = {
      {"version", 1},
      {"world", world_names.at(static_cast<int>(image.geometry.world))},
      {"colour", colour_names.at(static_cast<int>(image.colour))}};
  if (image.geometry.directions) own["directions"] = *image.geometry.directions;
  return attributes;
}

}  // namespace gpuimg
