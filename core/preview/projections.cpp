#include "core/preview/projections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/cpu/convert_pixels.hpp"
#include "core/preview/histograms.hpp"

namespace gpuimg {
namespace {

constexpr float no_value = -std::numeric_limits<float>::infinity();

// In true proportions. An axis without a spacing borrows another's.
Extent drawn_size(const ImageInfo& image) {
  const double longest_side = image.extent.z > 1 ? 640 : 900;
  const auto& spacing = image.geometry.spacing;
  const double usual = spacing[0].value_or(spacing[1].value_or(spacing[2].value_or(1)));
  Vector3 lengths{};
  for (int axis = 0; axis < (image.extent.z > 1 ? 3 : 2); ++axis) {
    lengths[axis] = static_cast<double>(image.extent[axis]) * spacing[axis].value_or(usual);
  }
  Extent size;
  for (int axis = 0; axis < 3; ++axis) {
    size[axis] =
        std::max(1L, std::lround(lengths[axis] / std::ranges::max(lengths) * longest_side));
  }
  return size;
}

void keep_larger(const std::vector<float>& row, float* peaks) {
  std::transform(row.begin(), row.end(), peaks, peaks,
                 [](float a, float b) { return std::max(a, b); });
}

}  // namespace

Projections::Projections(const ImageInfo& image, bool dark)
    : extent_(image.extent),
      pixels_(drawn_size(image)),
      sign_(dark ? -1 : 1),
      has_frames_(image.frames > 1),
      projections_{{0, 1}, {0, 2}, {2, 1}} {
  for (int axis = 0; axis < 3; ++axis) cells_[axis] = std::min(extent_[axis], pixels_[axis]);
  if (extent_.z == 1) projections_.resize(1);
  for (auto& [across, down, peaks] : projections_) {
    peaks.assign(cells_[across] * cells_[down], no_value);
  }
}

void Projections::add(const Box& box, const Pixels& pixels, Index channel) {
  if (box.frame != 0) return;
  const Index first = cell_of(box.x.begin, 0);
  std::vector<float> row(cell_of(box.x.end - 1, 0) + 1 - first), values(box.x.size());
  for (Index z = 0; z < box.z.size(); ++z) {
    for (Index y = 0; y < box.y.size(); ++y) {
      unpack_pixels(pixels.crop({z, z + 1}, {y, y + 1}), channel, {values.data(), {box.x.size()}});
      for (Index i = 0, x = box.x.begin; i < std::ssize(row); ++i) {
        float peak = no_value;
        for (const Index end = std::min(ceil_div((first + i + 1) * extent_.x, cells_.x), box.x.end);
             x < end; ++x) {
          const float value = values[x - box.x.begin];
          if (std::isfinite(value)) peak = std::max(peak, sign_ * value);
        }
        row[i] = peak;
      }
      const Index j = cell_of(box.y.begin + y, 1), k = cell_of(box.z.begin + z, 2);
      keep_larger(row, &projections_[0].peaks[j * cells_.x + first]);
      if (extent_.z == 1) continue;
      keep_larger(row, &projections_[1].peaks[k * cells_.x + first]);
      float& along_x = projections_[2].peaks[j * cells_.z + k];
      along_x = std::max(along_x, std::ranges::max(row));
    }
  }
}

Panel Projections::shade(const Projection& projection) const {
  const auto& [across, down, peaks] = projection;
  std::vector<double> values;
  for (const float peak : peaks) {
    if (peak != no_value) values.push_back(sign_ * peak);
  }
  std::ranges::sort(values);
  const DisplayRange range = DisplayRange::without_outliers(values);
  Canvas picture(pixels_[across], pixels_[down]);
  const auto cell_under = [&](Index pixel, int axis) {
    return (2 * pixel + 1) * cells_[axis] / (2 * pixels_[axis]);
  };
  for (Index y = 0; y < picture.height(); ++y) {
    for (Index x = 0; x < picture.width(); ++x) {
      const float peak = peaks[cell_under(y, down) * cells_[across] + cell_under(x, across)];
      const std::uint8_t level = range.level_of(sign_ * peak);
      picture.set(x, y, peak == no_value ? Canvas::not_a_number : Colour{level, level, level});
    }
  }
  return {fmt::format("{}{}", "xyz"[across], "xyz"[down]), range.caption(), std::move(picture)};
}

void Projections::draw_rings(const Projection& projection, const Points& points, Vector3 radius,
                             Canvas& picture) const {
  constexpr double least_radius = 3, greatest_radius = 1000;  // In pixels.
  const auto to_pixels = [&](double voxels, int axis) {
    return voxels * static_cast<double>(pixels_[axis]) / static_cast<double>(extent_[axis]);
  };
  const auto half_axis = [&](int axis) {
    return std::lround(std::clamp(to_pixels(radius[axis], axis), least_radius, greatest_radius));
  };
  const Index radius_x = half_axis(projection.across), radius_y = half_axis(projection.down);
  for (const Point& point : points) {
    const auto centre = [&](int axis) {
      return static_cast<Index>(to_pixels(point[axis] + 0.5, axis));
    };
    const Index x = centre(projection.across), y = centre(projection.down);
    // The dark rim keeps a ring in sight on a light picture.
    picture.ring(x, y, radius_x + 1, radius_y + 1, Canvas::background);
    picture.ring(x, y, radius_x, radius_y, Canvas::marker);
  }
}

Canvas Projections::draw(const Points& points, Vector3 radius) const {
  constexpr Index most_rings = 5000;  // More would paint the picture over.
  Points ringed;
  Index count = 0;
  for (const Point& point : points) {
    if (point.frame == 0 && ++count <= most_rings) ringed.push_back(point);
  }
  std::vector<Panel> panels;
  for (const Projection& projection : projections_) {
    draw_rings(projection, ringed, radius, panels.emplace_back(shade(projection)).picture);
  }
  panels.front().title +=
      fmt::format(", {} point{}{}", count, count == 1 ? "" : "s", has_frames_ ? " in frame 0" : "");
  if (count > most_rings) panels.front().caption += fmt::format(", first {} ringed", most_rings);
  return side_by_side(panels);
}

}  // namespace gpuimg
