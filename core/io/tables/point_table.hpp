#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/image/image_info.hpp"
#include "core/image/points.hpp"

namespace gpuimg {

enum class PointStyle { plain, napari };

bool is_table_format(const std::filesystem::path& path);

// A further column, with a value for each point.
struct PointColumn {
  std::string name;
  std::variant<std::vector<double>, std::vector<Index>> values;
};

// Hands the CSV of points that were found in `image` to `put`, piece by piece.
void print_points(const Points& points, const std::vector<PointColumn>& more,
                  const ImageInfo& image, PointStyle style,
                  const std::function<void(std::string_view)>& put);

}  // namespace gpuimg
