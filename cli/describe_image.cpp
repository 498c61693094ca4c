#include "cli/describe_image.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/log.hpp"
#include "core/pipeline/channels.hpp"

namespace gpuimg {
namespace {

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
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
      {"type", name_of(image.type)},
      {"spacing",
       {or_null(geometry.spacing[0]), or_null(geometry.spacing[1]), or_null(geometry.spacing[2])}},
      {"unit", geometry.unit.empty() ? Json() : Json(geometry.unit)},
      {"origin", or_null(geometry.origin)},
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
  text += line("frames", std::to_string(image.frames));
  text += line("type", std::string(name_of(image.type)));
  text += line("spacing", describe_spacing(image.geometry));
  if (const auto& origin = image.geometry.origin) {
    text += line("origin", fmt::format("{:.7g}", fmt::join(*origin, ", ")));
  }
  text += line("values", fmt::format("min {:.10g}, max {:.10g}, mean {:.10g}", values.min,
                                     values.max, values.mean));
  if (values.non_finite > 0) text += line("NaN or inf", std::to_string(values.non_finite));
  return text;
}

}  // namespace gpuimg
