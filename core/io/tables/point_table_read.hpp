#pragma once

#include <filesystem>

#include "core/base/error.hpp"
#include "core/image/points.hpp"

namespace gpuimg {

struct PointTable {
  Points points;  // In the file's order. A missing z, frame or score is 0.
  bool has_z = false, has_scores = false, has_frames = false;
  bool z_may_be_frame = false;  // In napari's table of three axes.
};

// By the name alone: .csv, .tsv or .txt.
bool is_readable_table_format(const std::filesystem::path& path);

// Whether the file starts with the header of a point table. Never throws.
bool holds_point_table(const std::filesystem::path& path);

// Throws Error for whatever could be read in two ways.
PointTable read_point_table(const std::filesystem::path& path, const Warn& warn);

}  // namespace gpuimg
