#include "core/job/overlay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/cpu/convert_pixels.hpp"
#include "core/image/visit_type.hpp"
#include "core/io/box_io.hpp"

namespace gpuimg {
namespace {

VoxelMap same_field_of_view(Extent image, Extent overlay) {
  return VoxelMap::coarse({real(overlay.x) / real(image.x), real(overlay.y) / real(image.y),
                           real(overlay.z) / real(image.z)});
}

// By the box round the image's corners.
bool overlaps(const VoxelMap& map, Extent image, Extent overlay) {
  for (int axis = 0; axis < 3; ++axis) {
    double least = map.origin[axis], most = least;
    for (int along = 0; along < 3; ++along) {
      const double reach = map.steps[along][axis] * real(image[along] - 1);
      (reach < 0 ? least : most) += reach;
    }
    if (!(most >= -0.5 && least < real(overlay[axis]) - 0.5)) return false;
  }
  return true;
}

VoxelMap map_by_headers(const ImageInfo& image, const ImageInfo& overlay, const std::string& input,
                        const Warn& warn) {
  const VoxelMap by_view = same_field_of_view(image.extent, overlay.extent);
  Geometry from = image.geometry;
  Geometry stated = overlay.geometry;
  // Scans often leave out their unit, which is mm. But the identity says nothing of a place.
  const bool is_identity =
      !stated.is_moved() && !stated.is_turned() && stated.spacing[0] == 1 && stated.spacing[1] == 1;
  for (Geometry* own : {&from, &stated}) {
    if (own->unit.empty() && from.world != World::unknown && stated.world != World::unknown &&
        !is_identity)
      own->unit = "mm";
  }
  std::optional<Geometry> to = stated.in_unit(from.unit);
  if (!to || !from.has_spacing() || !to->has_spacing()) {
    const double wider = by_view.steps[0][0] / by_view.steps[1][1];
    if (std::abs(wider - 1) > 0.05 + 1 / real(std::min(overlay.extent.x, overlay.extent.y))) {
      warn(
          fmt::format("it is {} voxels but {} is {}, so it was stretched to cover it; check that "
                      "it is the right file, and not turned",
                      to_string(overlay.extent), input, to_string(image.extent)));
    }
    return by_view;
  }
  if (from.origin && to->origin) return map_between(from, *to).value();
  if (image.extent == overlay.extent) return by_view;

  Vector3 steps{};
  bool views_agree = true, is_plausible = true;
  for (int axis = 0; axis < 3; ++axis) {
    const double share = by_view.steps[axis][axis], voxels = real(overlay.extent[axis]);
    const auto own = from.spacing[axis], other = to->spacing[axis];
    steps[axis] = own && other && voxels > 1 ? *own / *other : share;
    views_agree &= std::abs(steps[axis] / share - 1) <= 0.02 + 1 / voxels;
    is_plausible &= steps[axis] < 4 * share && share < 4 * steps[axis];
  }
  if (!views_agree) {
    warn(
        fmt::format("by its spacing it covers another field of view than {}, and one of them has "
                    "no origin; it was placed {}",
                    input, is_plausible ? "by its spacing" : "over the same field of view"));
  }
  if (!is_plausible || (views_agree && (from.is_moved() || to->is_moved()))) return by_view;
  if (!from.is_moved() && !to->is_moved()) return VoxelMap::coarse(steps);
  from.origin = from.origin.value_or(Vector3{});
  to->origin = to->origin.value_or(Vector3{});
  return map_between(from, *to).value();
}

}  // namespace

VoxelMap place_overlay(const ImageInfo& image, const ImageInfo& overlay, const std::string& input,
                       const Warn& warn) {
  VoxelMap map = map_by_headers(image, overlay, input, warn);
  if (overlay.extent.z == 1)
    map.origin[2] = map.steps[0][2] = map.steps[1][2] = map.steps[2][2] = 0;
  if (overlaps(map, image.extent, overlay.extent)) return map;
  throw Error(fmt::format(
      "by their origins and spacings it does not overlap {}; register the two, or mend the header",
      input));
}

Overlay::Overlay(std::string path, Kind kind, const std::string& input, const ImageInfo& file,
                 bool is_stack, const Warn& warn)
    : path_(std::move(path)), kind_(kind) {
  const Warn naming = [path = path_, warn](const std::string& text) { warn(path + ": " + text); };
  blaming(path_, [&] {
    reader_ = open_reader(path_, {.stack = is_stack}, naming);
    const ImageInfo& overlay = reader_->info();
    if (overlay.channels > 1 && (kind == Kind::labels || overlay.colour == ColourModel::none))
      throw Error(
          "it has several channels or colours; give an image with one number in each voxel");
    if (overlay.frames > 1 && overlay.frames != file.frames) {
      throw Error(
          fmt::format("it has {} frames, but {} has {}; give one frame for all, or one for each",
                      overlay.frames, input, file.frames));
    }
    map_ = place_overlay(file, overlay, input, naming);
    slab_ = slab_of(overlay.extent, (Index{8} << 20) / overlay.voxel_bytes());
    if (overlay.chunks.bytes > 0) slab_ = overlay.chunks.extent;
    if (kind == Kind::labels && (is_float(overlay.type) || overlay.type == PixelType::u64))
      require_whole_numbers();
  });
}

const Pixels& Overlay::slab(const Box& box) {
  if (!held_ || held_->first != box) {
    held_.reset();
    held_.emplace(box, read_box(*reader_, box, memory_));
  }
  return held_->second.pixels;
}

void Overlay::require_whole_numbers() {
  const ImageInfo& overlay = reader_->info();
  std::vector<double> values(overlay.extent.x);
  for (Index frame = 0; frame < overlay.frames; ++frame) {
    for (const Box& box : cut(overlay.extent, slab_, frame)) {
      for (Index row = 0; row < box.extent().rows(); ++row) {
        read_row(slab(box), 0, row / box.y.size(), row % box.y.size(), values.data());
        for (const double value : std::span(values).first(box.x.size())) {
          if (value == std::floor(value) && std::abs(value) < 0x1p63) continue;
          throw Error(
              fmt::format("it holds {:.7g}, but labels are whole numbers below 2^63; if it was "
                          "resampled, take the nearest voxel instead",
                          value));
        }
      }
    }
  }
}

Index Overlay::value_at(const Pixels& pixels, Offset voxel) const {
  return visit_type(pixels.type, [&]<class T>(T) -> Index {
    const auto value = [&](Index channel) {
      return *reinterpret_cast<const T*>(pixels.at(channel, voxel));
    };
    if (kind_ == Kind::labels) return static_cast<Index>(value(0));
    for (Index channel = 0; channel < pixels.channels; ++channel) {
      if (!reader_->info().is_alpha(channel) && value(channel) > 0) return 1;
    }
    return 0;
  });
}

std::vector<Index> Overlay::at(const Points& points) {
  const ImageInfo& overlay = reader_->info();
  const auto nearest = [&](const Point& point) {
    const Vector3 place = map_({point.x, point.y, point.z});
    Offset voxel;
    for (int axis = 0; axis < 3; ++axis)
      voxel[axis] = static_cast<Index>(
          std::clamp(std::floor(place[axis] + 0.5), -1.0, real(overlay.extent[axis])));
    return voxel;
  };
  // In file order, so that a compressed file is decoded once.
  std::map<std::array<Index, 4>, std::vector<std::size_t>> by_slab;
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (const Offset p = nearest(points[i]); Box::whole(overlay.extent).holds(p))
      by_slab[{overlay.frames > 1 ? points[i].frame : 0, p.z - p.z % slab_.z, p.y - p.y % slab_.y,
               p.x - p.x % slab_.x}]
          .push_back(i);
  }
  std::vector<Index> values(points.size());
  for (const auto& [start, numbers] : by_slab) {
    const Box box = with_halo(Box::whole(slab_, start[0]).moved_by({start[3], start[2], start[1]}),
                              {}, overlay.extent);
    blaming(path_, [&] { slab(box); });
    for (const std::size_t i : numbers) {
      const Offset p = nearest(points[i]);
      values[i] = value_at(slab(box), {p.x - box.x.begin, p.y - box.y.begin, p.z - box.z.begin});
    }
  }
  return values;
}

}  // namespace gpuimg
