#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuimg {

// What the names in a table's header say about where a point's numbers are.
struct PointColumns {
  using Column = std::optional<std::size_t>;

  std::size_t count = 0;
  Column x, y, z, frame, score;
  bool counts_from_one = false;  // Of z and the frame, as in Fiji's Slice and Frame.
  bool z_may_be_frame = false;   // napari names the first of three axes alike for both.
  std::string doubt;             // "cause; remedy", where the names can be read in two ways.
};

// Nothing where `names` are not the header of a point table.
std::optional<PointColumns> find_point_columns(const std::vector<std::string_view>& names);

}  // namespace gpuimg
