#include "cli/describe_image.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "cli/log.hpp"
#include "core/base/text.hpp"
#include "core/io/metadata_keys.hpp"
#include "core/job/channels.hpp"

namespace gpuimg {
namespace {

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

std::string_view name_of(World world) {
  return world == World::ras ? "RAS" : world == World::lps ? "LPS" : "";
}

// The world's axis that lies nearest to each of x, y and z: "ZXY", or as anatomy "LAS".
std::string axis_order(const Geometry& geometry) {
  if (!geometry.directions) return "";
  const Geometry ras = geometry.in_world(World::ras);
  std::string letters;
  for (const Vector3& axis : ras.directions.value_or(unturned)) {
    const auto* const nearest =
        std::ranges::max_element(axis, {}, [](double v) { return std::abs(v); });
    const char* names = geometry.world == World::unknown ? "XYZ" : *nearest > 0 ? "RAS" : "LPI";
    letters += names[nearest - axis.begin()];
  }
  return letters;
}

std::optional<int> orientation_of(const ImageInfo& image) {
  return parse_number<int>(metadata_of(image, metadata_key::orientation));
}

std::string line(std::string_view label, const std::string& text) {
  return fmt::format("  {:<12}{}\n", label, printable(text));
}

std::string describe_spacing(const Geometry& geometry) {
  std::vector<std::string> axes;
  for (const auto& step : geometry.spacing)
    axes.push_back(step ? fmt::format("{:.7g}", *step) : "?");
  if (axes == std::vector<std::string>(3, "?")) return "unknown";
  return fmt::format("{} {}", fmt::join(axes, " x "), geometry.unit);
}

}  // namespace

Json describe_as_json(const std::string& path, const ImageInfo& image, const Statistics& values) {
  const Geometry& geometry = image.geometry;
  std::vector<std::string> names(image.channels);
  for (Index c = 0; c < image.channels; ++c) names[c] = image.channel_name(c);
  return {
      {"path", path},
      {"shape", {image.extent.x, image.extent.y, image.extent.z}},
      {"channels", image.channels},
      {"channel_names", names},
      {"frames", image.frames},
      {"levels", image.levels},
      {"chunks", image.chunks.bytes > 0
                     ? Json{image.chunks.extent.x, image.chunks.extent.y, image.chunks.extent.z}
                     : Json()},
      {"type", name_of(image.stored_type.value_or(image.type))},
      {"scaled", image.stored_type.has_value()},
      {"spacing",
       {or_null(geometry.spacing[0]), or_null(geometry.spacing[1]), or_null(geometry.spacing[2])}},
      {"unit", text_or_null(geometry.unit)},
      {"origin", or_null(geometry.origin)},
      {"directions", or_null(geometry.directions)},
      {"world", text_or_null(name_of(geometry.world))},
      {"axis_order", text_or_null(axis_order(geometry))},
      {"frame_seconds", or_null(geometry.frame_seconds)},
      {"colour_profile", !metadata_of(image, metadata_key::icc_profile).empty()},
      {"orientation", or_null(orientation_of(image))},
      {"min_is_white", image.metadata.contains(metadata_key::min_is_white)},
      {"min", values.min},
      {"max", values.max},
      {"mean", values.mean},
      {"non_finite", values.non_finite}};
}

std::string describe_as_text(const std::string& path, const ImageInfo& image,
                             const Statistics& values) {
  std::string text = printable(path) + "\n";
  text +=
      line("shape", fmt::format("{} x {} x {}", image.extent.x, image.extent.y, image.extent.z));
  std::string channels = std::to_string(image.channels);
  for (Index c = 0; c < image.channels && !image.channel_name(0).empty(); ++c) {
    channels += (c == 0 ? ": " : ", ") + describe_channel(image, c);
  }
  text += line("channels", channels);
  const Geometry& geometry = image.geometry;
  text += line(
      "frames",
      std::to_string(image.frames) +
          (geometry.frame_seconds ? fmt::format(", {:.7g} s apart", *geometry.frame_seconds) : ""));
  text += line("type", fmt::format("{}{}", name_of(image.stored_type.value_or(image.type)),
                                   image.stored_type ? ", with a slope and an intercept" : ""));
  if (image.chunks.bytes > 0)
    text += line("store", fmt::format("{}, in chunks of {}", count_of(image.levels, "level"),
                                      to_string(image.chunks.extent)));
  text += line("spacing", describe_spacing(geometry));
  if (geometry.world != World::unknown) text += line("world", std::string(name_of(geometry.world)));
  if (geometry.origin)
    text += line("origin", fmt::format("{:.7g}", fmt::join(*geometry.origin, ", ")));
  for (int axis = 0; geometry.directions && axis < 3; ++axis) {
    text += line(fmt::format("{} points to", "xyz"[axis]),
                 fmt::format("{} ({:.6g})", axis_order(geometry)[axis],
                             fmt::join((*geometry.directions)[axis], ", ")));
  }
  if (const auto profile = metadata_of(image, metadata_key::icc_profile); !profile.empty()) {
    text += line("ICC profile", count_of(std::ssize(profile), "byte"));
  }
  if (const auto orientation = orientation_of(image); orientation.value_or(1) != 1) {
    text += line("orientation", fmt::format("EXIF {}, carried but not applied", *orientation));
  }
  if (image.metadata.contains(metadata_key::min_is_white)) text += line("display", "0 is white");
  text += line("values", fmt::format("min {:.10g}, max {:.10g}, mean {:.10g}", values.min,
                                     values.max, values.mean));
  if (values.non_finite > 0) text += line("NaN or inf", std::to_string(values.non_finite));
  return text;
}

}  // namespace gpuimg
