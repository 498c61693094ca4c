#include "core/io/tables/point_columns.hpp"

#include <fmt/core.h>

#include <array>

#include "core/io/header_text.hpp"

namespace gpuimg {
namespace {

// "X (px)" and "x_voxels" are "x".
std::string plain_name(std::string_view name) {
  std::string lower = to_lower(name);
  const auto words = words_of(lower, " _()[]");
  if (words.size() != 2) return lower;
  for (const std::string_view unit : {"px", "pixel", "pixels", "voxel", "voxels"}) {
    if (words[1] == unit) return std::string(words[0]);
  }
  return lower;
}

bool hints_at_depth(const std::string& name) {
  return std::ranges::any_of(words_of(name, " _-.()[]"), [](std::string_view word) {
    return word == "z" || word == "zpos" || word == "plane" || word == "depth" || word == "slice";
  });
}

}  // namespace

std::optional<PointColumns> find_point_columns(const std::vector<std::string_view>& names) {
  std::vector<std::string> plain(names.size());
  std::ranges::transform(names, plain.begin(), plain_name);
  PointColumns columns{.count = names.size()};
  const auto find = [&](const std::string& name) -> PointColumns::Column {
    if (std::ranges::count(plain, name) > 1) {
      columns.doubt = fmt::format("several columns are named {}; keep one", name);
    }
    const auto found = std::ranges::find(plain, name);
    return found == plain.end() ? PointColumns::Column() : found - plain.begin();
  };
  // Our timing report has an image's size as x, y and z, and napari's shapes have axes too.
  if (find("compute_ms") || find("shape-type")) return std::nullopt;
  columns.score = find("score");

  std::vector<std::size_t> axes;  // napari's, the slowest first.
  while (const auto axis = find(fmt::format("axis-{}", axes.size()))) axes.push_back(*axis);
  if (axes.size() >= 2) {
    const std::array fastest_first{&columns.x, &columns.y, &columns.z, &columns.frame};
    for (std::size_t i = 0; i < std::min(axes.size(), fastest_first.size()); ++i) {
      *fastest_first[i] = axes[axes.size() - 1 - i];
    }
    columns.z_may_be_frame = axes.size() == 3;
    if (axes.size() > 4) columns.doubt = "there are more than four axes; keep frame, z, y and x";
    return columns;
  }

  columns.x = find("x");
  columns.y = find("y");
  if (!columns.x || !columns.y) return std::nullopt;
  columns.frame = find("frame") ? find("frame") : find("t");
  columns.z = find("z") ? find("z") : find("slice");
  columns.counts_from_one = !find("z") && find("slice");
  if (const auto hint = std::ranges::find_if(plain, hints_at_depth);
      !columns.z && hint != plain.end()) {
    columns.doubt = fmt::format(
        "the column \"{}\" may be z; name it z if it counts voxels from 0, or else remove it",
        excerpt(*hint));
  }
  return columns;
}

}  // namespace gpuimg
