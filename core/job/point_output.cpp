#include "core/job/point_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <map>
#include <string>
#include <string_view>

#include "core/io/files/file.hpp"

namespace gpuimg {
namespace {

std::array<Index, 3> row_of(const Point& point) {
  return {point.frame, std::llround(point.z), std::llround(point.y)};
}

}  // namespace

void write_point_table(const Points& points, const std::vector<PointColumn>& more,
                       const ImageInfo& file, PointStyle style,
                       const std::filesystem::path& staged) {
  if (staged.empty()) {
    return print_points(points, more, file, style, [](std::string_view text) {
      if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size())
        throw write_failure(errno);
    });
  }
  OutputFile table(staged);
  print_points(points, more, file, style, [&](std::string_view text) { table.append(text); });
  table.close();
}

std::string count_points(const Points& points, const std::vector<Index>* labels, Range frames) {
  std::vector<std::map<Index, Index>> counts(frames.size());
  for (std::size_t i = 0; i < points.size(); ++i)
    ++counts[points[i].frame - frames.begin][labels != nullptr ? (*labels)[i] : 0];
  std::string rows;
  for (Index frame = frames.begin; auto& by_label : counts) {
    if (by_label.empty()) by_label[0] = 0;
    for (const auto& [label, count] : by_label)
      rows +=
          fmt::format("{},{},{}\n", frame, labels != nullptr ? std::to_string(label) : "", count);
    ++frame;
  }
  return rows;
}

PointImage::PointImage(Backend& backend, ImageInfo info, Points points)
    : Source(std::move(info)), backend_(backend), points_(std::move(points)) {
  // Padding, or the middle of a partly filled bin, may lie outside.
  const auto inside = [&](double place, int axis) {
    return std::clamp(place, 0.0, real(info_.extent[axis] - 1));
  };
  for (Point& point : points_)
    point = {inside(point.x, 0), inside(point.y, 1), inside(point.z, 2), point.score, point.frame};
  // Where sub-voxel positions round to one voxel, the best comes last and stays.
  std::ranges::reverse(points_);
  std::ranges::stable_sort(points_, {}, row_of);
}

Cost PointImage::cost(const Demand& demand) const {
  const Index bytes = volume_bytes(demand.extent());
  return Cost{.host = bytes}.then(bytes, bytes, 0);
}

Volume PointImage::read(const Box& box, Index /*channel*/) {
  const Extent extent = box.extent();
  std::vector<float> values(extent.voxels());
  for (Index row = 0; row < extent.rows(); ++row) {
    const Index z = row / extent.y;
    const std::array place{box.frame + z / box.z.size(), box.z.begin + z % box.z.size(),
                           box.y.begin + row % extent.y};
    for (auto point = std::ranges::lower_bound(points_, place, {}, row_of);
         point != points_.end() && row_of(*point) == place; ++point) {
      if (const Index x = std::llround(point->x); box.x.holds(x))
        values[row * extent.x + x - box.x.begin] = point->score;
    }
  }
  const Buffer dense = backend_.to_back_end(values);
  Volume volume = backend_.make_volume(extent);
  backend_.unpack(Pixels::dense(dense.get(), PixelType::f32, ChannelLayout::planar, extent, 1), 0,
                  volume.view);
  return volume;
}

}  // namespace gpuimg
