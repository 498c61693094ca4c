#include "core/io/volumes/placement.hpp"

#include <algorithm>
#include <cmath>

namespace gpuimg {
namespace {

template <class Number>
std::vector<Number> first(int count, const std::array<Number, 4>& values) {
  return {values.begin(), values.begin() + count};
}

}  // namespace

ImageInfo in_lps(ImageInfo info) {
  if (info.geometry.world == World::ras) info.geometry = info.geometry.in_world(World::lps);
  return info;
}

int dimensions_needed(const ImageInfo& info) {
  if (info.frames > 1) return 4;
  const Geometry& geometry = info.geometry;
  const Directions axes = geometry.directions.value_or(unturned);
  const bool flat = info.extent.z == 1 && !geometry.spacing[2] &&
                    geometry.origin.value_or(Vector3{})[2] == 0 && axes[0][2] == 0 &&
                    axes[1][2] == 0 && axes[2] == unturned[2];
  return flat ? 2 : 3;
}

std::vector<Index> sizes_of(const ImageInfo& info, int dimensions) {
  return first<Index>(dimensions, {info.extent.x, info.extent.y, info.extent.z, info.frames});
}

std::vector<double> steps_of(const Geometry& geometry, int dimensions) {
  const auto& [x, y, z] = geometry.spacing;
  return first<double>(dimensions, {x.value_or(1), y.value_or(1), z.value_or(1),
                                    geometry.frame_seconds.value_or(1)});
}

std::vector<double> origin_of(const Geometry& geometry, int dimensions) {
  const auto [x, y, z] = geometry.origin.value_or(Vector3{});
  return first<double>(dimensions, {x, y, z, 0});
}

std::vector<double> direction_of(const Geometry& geometry, int axis, int dimensions) {
  if (axis == 3) return {0, 0, 0, 1};
  const auto [x, y, z] = geometry.directions.value_or(unturned).at(axis);
  return first<double>(dimensions, {x, y, z, 0});
}

std::optional<Vector3> to_vector(std::span<const double> values) {
  Vector3 vector{};
  std::copy_n(values.begin(), std::min(values.size(), vector.size()), vector.begin());
  const bool finite = std::ranges::all_of(vector, [](double x) { return std::isfinite(x); });
  return finite && !values.empty() ? std::optional(vector) : std::nullopt;
}

std::optional<double> set_direction(Geometry& geometry, int axis, std::span<const double> vector) {
  const auto [x, y, z] = to_vector(vector).value_or(Vector3{});
  const double length = std::hypot(x, y, z);
  if (!std::isnormal(length)) return std::nullopt;
  if (!geometry.directions) geometry.directions = unturned;
  geometry.directions->at(axis) = {x / length, y / length, z / length};
  return length;
}

void set_step(Geometry& geometry, int axis, double step) {
  if (!std::isnormal(step)) return;
  geometry.spacing.at(axis) = std::abs(step);
  if (step > 0) return;
  if (!geometry.directions) geometry.directions = unturned;
  for (double& part : geometry.directions->at(axis)) part = 0 - part;  // Unlike −x, never −0.
}

}  // namespace gpuimg
