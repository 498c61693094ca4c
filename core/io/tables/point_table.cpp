#include "core/io/tables/point_table.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <cmath>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/io/tables/csv.hpp"

namespace gpuimg {
namespace {

constexpr double steps_per_voxel = 1e4;

// The shortest text of the rounded value has no trailing zeros. Adding 0 turns −0 into 0.
double rounded(double value, double steps = steps_per_voxel) {
  return std::round(value * steps) / steps + 0.0;
}

// One of the world's coordinates.
struct PhysicalColumn {
  char axis = 'x';
  double origin = 0;
  Vector3 per_voxel{};
  double steps = steps_per_voxel;  // As fine as the voxel coordinates, even in metres.

  double at(const Point& p) const {
    return rounded(origin + p.x * per_voxel[0] + p.y * per_voxel[1] + p.z * per_voxel[2], steps);
  }
};

// Leaves out a coordinate that depends on a spacing which the file does not give.
std::vector<PhysicalColumn> physical_columns(const ImageInfo& image) {
  const Geometry& geometry = image.geometry;
  const Directions directions = geometry.directions.value_or(unturned);
  std::vector<PhysicalColumn> columns;
  for (int i = 0; i < 3; ++i) {
    PhysicalColumn column{"xyz"[i], geometry.origin.value_or(Vector3{})[i]};
    bool is_known = true;
    for (int axis = 0; axis < 3; ++axis) {
      if (directions[axis][i] == 0) continue;
      if (const auto spacing = geometry.spacing[axis]) {
        column.per_voxel[axis] = *spacing * directions[axis][i];
        const double decades = std::min(-std::floor(std::log10(*spacing)), 18.0);
        column.steps = std::max(column.steps, steps_per_voxel * std::pow(10, decades));
      } else if (image.extent[axis] > 1) {
        is_known = false;
      }
    }
    if (is_known && column.per_voxel != Vector3{}) columns.push_back(column);
  }
  return columns;
}

// A unit is any text from the file, and must not break the header.
std::string column_suffix(const std::string& unit) {
  const bool is_word = !unit.empty() && std::ranges::all_of(unit, [](unsigned char letter) {
    return std::isalnum(letter) != 0;
  });
  return is_word ? unit : "physical";
}

class TableLayout {
 public:
  TableLayout(const ImageInfo& image, PointStyle style)
      : style_(style),
        has_frames_(image.frames > 1),
        is_volume_(image.extent.z > 1),
        suffix_(column_suffix(image.geometry.unit)),
        physical_(physical_columns(image)) {}

  std::string header() const {
    if (style_ == PointStyle::napari) {
      std::string text = "index";
      const int axes = 2 + (is_volume_ ? 1 : 0) + (has_frames_ ? 1 : 0);
      for (int axis = 0; axis < axes; ++axis) text += fmt::format(",axis-{}", axis);
      return text + ",score";
    }
    std::string text = "x,y,z,score";
    for (const PhysicalColumn& column : physical_) {
      text += fmt::format(",{}_{}", column.axis, suffix_);
    }
    return text + (has_frames_ ? ",frame" : "");
  }

  void append_row(Index index, const Point& point, const std::vector<PointColumn>& more,
                  fmt::memory_buffer& text) const {
    const auto cell = [&](auto number) {
      fmt::format_to(fmt::appender(text), FMT_COMPILE("{},"), number);
    };
    if (style_ == PointStyle::napari) {
      cell(index);
      if (has_frames_) cell(point.frame);
      for (int axis = is_volume_ ? 2 : 1; axis >= 0; --axis) cell(rounded(point[axis]));
      cell(point.score);
    } else {
      for (int axis = 0; axis < 3; ++axis) cell(rounded(point[axis]));
      cell(point.score);
      for (const PhysicalColumn& column : physical_) cell(column.at(point));
      if (has_frames_) cell(point.frame);
    }
    for (const PointColumn& column : more) {
      if (const auto* whole = std::get_if<std::vector<Index>>(&column.values)) {
        cell((*whole)[index]);
      } else {
        // As fine as the scores, and NaN with no sign.
        const auto value = static_cast<float>(std::get<std::vector<double>>(column.values)[index]);
        cell(std::isnan(value) ? std::abs(value) : value);
      }
    }
    text[text.size() - 1] = '\n';
  }

 private:
  PointStyle style_;
  bool has_frames_, is_volume_;
  std::string suffix_;
  std::vector<PhysicalColumn> physical_;
};

}  // namespace

bool is_table_format(const std::filesystem::path& path) {
  return to_lower(path.extension().string()) == ".csv";
}

void print_points(const Points& points, const std::vector<PointColumn>& more,
                  const ImageInfo& image, PointStyle style,
                  const std::function<void(std::string_view)>& put) {
  constexpr Index block_rows = 4096, blocks_at_once = 64, row_cost = 200;
  const TableLayout layout(image, style);
  std::string header = layout.header();
  for (const PointColumn& column : more) {
    const bool is_plain = column.name.find_first_of(",;\"\t\r\n") == std::string::npos;
    header += "," + (is_plain ? column.name : csv_text_field(column.name));
  }
  put(header + "\n");
  const Index rows = std::ssize(points);
  std::vector<fmt::memory_buffer> blocks(blocks_at_once);
  for (Index first = 0; first < rows; first += blocks_at_once * block_rows) {
    const Index count = std::min(blocks_at_once, ceil_div(rows - first, block_rows));
    parallel_ranges(count, block_rows * row_cost, [&](Range part) {
      for (Index block = part.begin; block < part.end; ++block) {
        blocks[block].clear();
        const Index begin = first + block * block_rows;
        for (Index row = begin; row < std::min(begin + block_rows, rows); ++row) {
          layout.append_row(row, points[row], more, blocks[block]);
        }
      }
    });
    for (Index block = 0; block < count; ++block) put({blocks[block].data(), blocks[block].size()});
  }
}

}  // namespace gpuimg
