#include "core/io/tiff/shaped.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/base/text.hpp"
#include "core/io/header_text.hpp"
#include "core/io/limits.hpp"

namespace gpuimg {
namespace {

// What lies between `open` and `close` in the value of `key`; empty where there is no such value.
std::string_view value_of(std::string_view text, std::string_view key, char open, char close) {
  const auto at = text.find(key);
  if (at == std::string_view::npos) return {};
  text = trim(text.substr(at + key.size()), " :");
  return text.starts_with(open) ? text.substr(1, text.find(close, 1) - 1) : std::string_view{};
}

// Empty where there is none, or one that no array can have.
std::vector<Index> read_shape(std::string_view description, const Warn& warn) {
  const std::string_view list =
      description.starts_with('{')        ? value_of(description, "\"shape\"", '[', ']')
      : description.starts_with("shape=") ? value_of(description, "shape=", '(', ')')
                                          : "";
  std::vector<Index> shape;
  Index values = 1;
  for (const std::string_view field : words_of(list, ", \t\r\n")) {
    const Index size = parse_number<Index>(field).value_or(0);
    if (size < 1 || size > max_values / values || shape.size() == 64) {
      warn(fmt::format("its description has the impossible shape ({}), so pages are z planes",
                       excerpt(list)));
      return {};
    }
    values *= size;
    shape.push_back(size);
  }
  return shape;
}

// Q and I are tifffile's letters for an axis of no particular kind.
void warn_of_other_axes(const std::vector<Index>& sizes, std::string_view letters,
                        const ImageInfo& info, const Warn& warn) {
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 1 || std::string_view("ztcqi?").find(letters[i]) != letters.npos) continue;
    warn(fmt::format(
        "its axis {} is not T, Z or C, so the file is read as {} z plane(s) in {} frame(s)",
        excerpt(std::string(
            1, static_cast<char>(std::toupper(static_cast<unsigned char>(letters[i]))))),
        info.extent.z, info.frames));
  }
}

// The fastest first. Axes with no known letter become z, then time; nothing if more are left.
std::optional<std::vector<PageAxis>> name_axes(const std::vector<Index>& sizes,
                                               std::string letters) {
  const bool is_4d = sizes.size() == 2;
  std::vector<PageAxis> axes;
  for (Index i = std::ssize(sizes) - 1; i >= 0; --i) {
    if (sizes[i] == 1 && !is_4d) continue;
    if (std::string_view("ztc").find(letters[i]) == std::string_view::npos) {
      // Without names, a 5-D array could as well be (t, c, z, y, x) as (t, z, c, y, x).
      const bool has_z = letters.find('z') != std::string::npos;
      if (has_z && !is_4d) return std::nullopt;
      letters[i] = has_z ? 't' : 'z';
    }
    if (std::ranges::count(letters, letters[i]) > 1) return std::nullopt;
    axes.push_back({letters[i] == 'z'   ? Axis::z
                    : letters[i] == 't' ? Axis::frame
                                        : Axis::channel,
                    sizes[i]});
  }
  return axes;
}

}  // namespace

void apply_shape(const TiffHandle& tiff, TiffStack& stack, const Warn& warn) {
  const std::string_view description = page_description(tiff);
  const std::vector<Index> shape = read_shape(description, warn);
  std::string letters = to_lower(value_of(description, "\"axes\"", '"', '"'));
  if (letters.size() != shape.size()) letters.assign(shape.size(), '?');

  // The last axes lie within a page, and the others count the pages.
  const PageFormat& format = stack.format;
  const Index page_values = format.width * format.height * format.samples;
  std::vector<Index> sizes = shape;
  Index values = 1, planes = 1;
  for (; !sizes.empty() && (values < page_values || shape.size() - sizes.size() < 2);
       sizes.pop_back()) {
    values *= sizes.back();
  }
  letters.resize(sizes.size());
  for (const Index size : sizes) planes *= size;
  if (planes == 1) return;

  const Index pages = std::ssize(stack.pages);
  const bool one_directory =
      values == page_values && description.find("\"truncated\": true") != std::string::npos;
  if (one_directory) stack.require_planes(tiff, planes, "tifffile");
  const bool fits = values == page_values && (one_directory || planes == pages);
  if (const auto axes = name_axes(sizes, letters); axes && fits) {
    stack.arrange(*axes);
    return warn_of_other_axes(sizes, letters, stack.info, warn);
  }
  if (one_directory) stack.arrange({{Axis::z, planes}});
  if (sizes.size() == 1 && planes <= pages) return;  // More planes were added to a volume.
  warn(fmt::format("its description has the shape ({}), {}, so all {} pages are read as z planes",
                   fmt::join(shape, ", "),
                   fits ? "whose axes are not named T, Z and C" : "which the pages do not match",
                   stack.info.extent.z));
}

}  // namespace gpuimg
