#include "core/preview/point_pictures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <limits>

#include "core/cpu/convert_pixels.hpp"
#include "core/io/box_io.hpp"
#include "core/preview/histograms.hpp"

namespace gpuimg {
namespace {

constexpr float no_value = -std::numeric_limits<float>::infinity();
constexpr Index detail_side = 480;  // In pixels, and at most that in voxels.
constexpr Colour off_centre{90, 170, 255};

// By the spacing. With none, the objects are taken to be round.
Vector3 voxel_size(const ImageInfo& image, Vector3 radius) {
  const auto& spacing = image.geometry.spacing;
  Vector3 size{1, 1, 1};
  for (int axis = 1; axis < 3; ++axis) {
    if (spacing[0] && spacing[axis]) {
      size[axis] = *spacing[axis] / *spacing[0];
    } else if (axis == 2 && radius[0] > 0 && radius[2] > 0) {
      size[axis] = radius[0] / radius[2];
    }
  }
  return size;
}

void keep_larger(const std::vector<float>& row, float* peaks) {
  std::transform(row.begin(), row.end(), peaks, peaks,
                 [](float a, float b) { return std::max(a, b); });
}

double pixel_of(double voxel, int axis, const Box& box, Extent pixels) {
  return (voxel + 0.5 - real(box[axis].begin)) * real(pixels[axis]) / real(box[axis].size());
}

}  // namespace

PointPicture::PointPicture(const ImageInfo& image, Index channel, Vector3 radius, bool is_dark,
                           bool per_plane)
    : extent_(image.extent),
      channel_(channel),
      radius_(radius),
      voxel_size_(voxel_size(image, radius)),
      sign_(is_dark ? -1 : 1),
      per_plane_(per_plane && extent_.z > 1),
      has_frames_(image.frames > 1) {
  if (per_plane_) return;
  const Box all = Box::whole(extent_);
  projections_ = {section(0, 1, all, extent_.z > 1 ? 640 : 900)};
  if (extent_.z > 1)
    projections_.insert(projections_.end(), {section(0, 2, all, 640), section(2, 1, all, 640)});
  cells_ = projections_.front().cells;
}

PointPicture::Section PointPicture::section(int across, int down, const Box& box,
                                            double longest_side) const {
  Vector3 lengths{};
  for (int axis = 0; axis < (box.z.size() > 1 ? 3 : 2); ++axis)
    lengths[axis] = real(box[axis].size()) * voxel_size_[axis];
  Section made{across, down, box};
  for (int axis = 0; axis < 3; ++axis) {
    made.pixels[axis] =
        std::max(1L, std::lround(lengths[axis] / std::ranges::max(lengths) * longest_side));
    made.cells[axis] = std::min(box[axis].size(), made.pixels[axis]);
  }
  made.values.assign(made.cells[across] * made.cells[down], no_value);
  return made;
}

void PointPicture::add(const Box& box, const Pixels& pixels) {
  if (box.frame != 0 || projections_.empty()) return;
  const Index first = cell_of(box.x.begin, 0);
  std::vector<float> row(cell_of(box.x.end - 1, 0) + 1 - first), values(box.x.size());
  for (Index z = 0; z < box.z.size(); ++z) {
    for (Index y = 0; y < box.y.size(); ++y) {
      unpack_pixels(pixels.crop({z, z + 1}, {y, y + 1}), channel_, {values.data(), {box.x.size()}});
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
      keep_larger(row, &projections_[0].values[j * cells_.x + first]);
      if (extent_.z == 1) continue;
      keep_larger(row, &projections_[1].values[k * cells_.x + first]);
      float& along_x = projections_[2].values[j * cells_.z + k];
      along_x = std::max(along_x, std::ranges::max(row));
    }
  }
}

// Up to three planes and a cut across them, round a point in the middle of all.
std::vector<PointPicture::Section> PointPicture::read_details(Reader& reader,
                                                              const Points& points) const {
  if (extent_.z == 1 && cells_ == extent_) return {};
  Box window = Box::whole(extent_);
  Points near = points;
  const auto middle_of = [&](int axis, int sixths) {
    if (near.empty()) return extent_[axis] * sixths / 6;
    const auto middle = near.begin() + std::ssize(near) * sixths / 6;
    std::ranges::nth_element(near, middle, {}, [&](const Point& point) { return point[axis]; });
    return std::clamp<Index>(std::llround((*middle)[axis]), 0, extent_[axis] - 1);
  };
  for (int axis = 0; axis < (per_plane_ ? 2 : 3); ++axis) {
    const Index size =
        std::min(std::max<Index>(std::llround(detail_side / voxel_size_[axis]), 1), extent_[axis]);
    window[axis] = Range{0, size}.moved_by(
        std::clamp<Index>(middle_of(axis, 3) - size / 2, 0, extent_[axis] - size));
    std::erase_if(
        near, [&](const Point& point) { return !window[axis].holds(std::llround(point[axis])); });
  }

  std::vector<Section> details;
  const double longest = std::max(real(window.x.size()), real(window.y.size()) * voxel_size_[1]);
  const auto add_section = [&](int down, const Box& box, double side) {
    Section& added = details.emplace_back(section(0, down, box, side));
    added.cells = box.extent();
    added.values.resize(box.extent().voxels());
  };
  for (const int sixths : {1, 3, 5}) {
    const Index z = middle_of(2, sixths);
    if (details.empty() || details.back().box.z.begin != z)
      add_section(1, {window.x, window.y, {z, z + 1}}, detail_side);
  }
  if (extent_.z > 1 && !per_plane_) {
    const Index y = middle_of(1, 3);
    add_section(2, {window.x, {y, y + 1}, window.z},
                detail_side * std::clamp(std::max(real(window.x.size()),
                                                  real(window.z.size()) * voxel_size_[2]) /
                                             longest,
                                         0.0, 1.0));
  }

  MemoryPool memory(0);
  for (Index z = window.z.begin; z < window.z.end; ++z) {
    for (Section& detail : details) {
      if (!detail.box.z.holds(z)) continue;
      const PixelBuffer part = read_box(reader, {detail.box.x, detail.box.y, {z, z + 1}}, memory);
      const Extent size = part.pixels.extent;
      unpack_pixels(part.pixels, channel_,
                    {&detail.values[(z - detail.box.z.begin) * size.voxels()], size, size.x});
    }
  }
  for (Section& detail : details) {
    for (float& value : detail.values) value = std::isfinite(value) ? sign_ * value : no_value;
  }
  return details;
}

DisplayRange PointPicture::range_of(std::span<const Section> sections) const {
  std::vector<double> values;
  for (const Section& section : sections) {
    for (const float value : section.values) {
      if (value != no_value) values.push_back(sign_ * value);
    }
  }
  std::ranges::sort(values);
  return DisplayRange::without_outliers(values);
}

Canvas PointPicture::shade(const Section& section, DisplayRange range) const {
  Canvas picture(section.pixels[section.across], section.pixels[section.down]);
  const auto cell_under = [&](Index pixel, int axis) {
    return (2 * pixel + 1) * section.cells[axis] / (2 * section.pixels[axis]);
  };
  for (Index y = 0; y < picture.height(); ++y) {
    for (Index x = 0; x < picture.width(); ++x) {
      const float value =
          section.values[cell_under(y, section.down) * section.cells[section.across] +
                         cell_under(x, section.across)];
      const std::uint8_t level = range.level_of(sign_ * value);
      picture.set(x, y, value == no_value ? Canvas::not_a_number : Colour{level, level, level});
    }
  }
  return picture;
}

// A single plane gets a ring for each object that it cuts. Rings would cover a projection, which
// gets dots.
void PointPicture::mark(const Section& section, const Points& points, Canvas& picture) const {
  constexpr double least_radius = 3, greatest_radius = 1000;  // In pixels.
  const int depth = 3 - section.across - section.down;
  const bool is_projection = section.box[depth].size() > 1;
  const Index most = picture.width() * picture.height() / 100 + 50;  // More would paint it over.
  Index marked = 0;
  for (const Point& point : points) {
    const double away = is_projection ? 0 : std::abs(point[depth] - real(section.box[depth].begin));
    const auto x = static_cast<Index>(
        pixel_of(point[section.across], section.across, section.box, section.pixels));
    const auto y = static_cast<Index>(
        pixel_of(point[section.down], section.down, section.box, section.pixels));
    if ((away > 0.5 && away >= radius_[depth]) || x < 0 || y < 0 || x >= picture.width() ||
        y >= picture.height())
      continue;
    if (++marked > most) return;
    if (is_projection) {
      picture.fill({x - 1, x + 1}, {y - 1, y + 1}, Canvas::marker);
      continue;
    }
    const double share = away > 0.5 ? std::sqrt(1 - std::pow(away / radius_[depth], 2)) : 1;
    const auto half_axis = [&](int axis) {
      return std::lround(std::clamp(
          share * radius_[axis] * real(section.pixels[axis]) / real(section.box[axis].size()),
          least_radius, greatest_radius));
    };
    const Index radius_x = half_axis(section.across), radius_y = half_axis(section.down);
    // The dark rim keeps a ring in sight on a light picture.
    picture.ring(x, y, radius_x + 1, radius_y + 1, Canvas::background);
    picture.ring(x, y, radius_x, radius_y, away > 0.5 ? off_centre : Canvas::marker);
  }
}

Canvas PointPicture::draw(Reader& reader, const Points& points, const DroppedPeaks& dropped) const {
  Points first;
  std::ranges::copy_if(points, std::back_inserter(first),
                       [](const Point& point) { return point.frame == 0; });
  const std::vector<Section> details = read_details(reader, first);

  std::vector<Panel> overview, planes;
  for (const Section& projection : projections_) {
    const DisplayRange range = range_of({projections_.data(), 1});
    Canvas picture = shade(projection, range);
    if (!details.empty()) {
      const auto edges = [&](int axis) {
        const Range part = (axis == 2 ? details.back() : details.front()).box[axis];
        const auto edge = [&](Index voxel) {
          return std::llround(pixel_of(real(voxel) - 0.5, axis, projection.box, projection.pixels));
        };
        return Range{edge(part.begin) - 1, edge(part.end)};
      };
      picture.outline(edges(projection.across), edges(projection.down), off_centre);
    }
    mark(projection, first, picture);
    overview.push_back({fmt::format("{}{}", "xyz"[projection.across], "xyz"[projection.down]),
                        overview.empty() ? range.caption() : "", std::move(picture)});
  }
  std::vector<float> scores;
  for (const Point& point : first) {
    if (!per_plane_ || point.z < 0.5) scores.push_back(point.score);
  }
  overview.push_back(score_panel(scores, dropped));
  if (per_plane_) overview.back().title += " at z = 0";
  overview.front().title +=
      fmt::format(", {} point{}{}", first.size(), first.size() == 1 ? "" : "s",
                  has_frames_  ? " in frame 0"
                  : per_plane_ ? " in all"
                               : "");

  const DisplayRange range = range_of(details);
  for (const Section& detail : details) {
    const int depth = 3 - detail.down;
    const Range x = detail.box.x, down = detail.box[detail.down];
    planes.push_back({fmt::format("{} = {}", "xyz"[depth], detail.box[depth].begin),
                      fmt::format("x {} to {}, {} {} to {}, {}", x.begin, x.end - 1,
                                  "xyz"[detail.down], down.begin, down.end - 1, range.caption()),
                      shade(detail, range)});
    mark(detail, first, planes.back().picture);
  }
  return planes.empty() ? side_by_side(overview)
                        : one_above_other(side_by_side(overview), side_by_side(planes));
}

}  // namespace gpuimg
