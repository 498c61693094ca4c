#include "core/image/geometry.hpp"

#include <Imath/ImathMatrix.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace gpuimg {
namespace {

struct Unit {
  std::string_view name;
  double picometres;  // Whole numbers, so that a ratio of two is exact to rounding.
  std::string_view spellings;
};

// The micro sign and Greek mu, in UTF-8 and Latin-1; likewise the two signs for the angstrom.
constexpr std::array<Unit, 9> units{{
    {"m", 1e12, "m|meter|metre"},
    {"cm", 1e10, "cm|centimeter|centimetre"},
    {"mm", 1e9, "mm|millimeter|millimetre"},
    {"um", 1e6, "um|micron|micrometer|micrometre|\u00B5m|\u03BCm|\xB5m"},
    {"nm", 1e3, "nm|nanometer|nanometre"},
    {"angstrom", 100, "angstrom|a|\u00C5|\u212B|\xC5"},
    {"pm", 1, "pm|picometer|picometre"},
    {"inch", 2.54e10, "inch|in|inches"},
    {"", 0, "pixel|px|voxel|none|unknown"},
}};

double picometres_in(std::string_view name) {
  const auto* const unit = std::ranges::find(units, name, &Unit::name);
  return unit == units.end() ? 0 : unit->picometres;
}

}  // namespace

std::string standard_unit(std::string_view text) {
  const std::string word = to_lower(trim(text));
  for (const Unit& unit : units) {
    for (const std::string_view spelling : split(unit.spellings, "|")) {
      if (word == spelling || (spelling.size() > 2 && word == std::string(spelling) + "s")) {
        return std::string(unit.name);
      }
    }
  }
  return std::string(trim(text));
}

static void move_origin(Geometry& geometry, Vector3 voxel) {
  if (voxel == Vector3{} || (!geometry.origin && !geometry.has_spacing())) return;
  const Directions axes = geometry.directions.value_or(unturned);
  Vector3 moved = geometry.origin.value_or(Vector3{});
  for (int axis = 0; axis < 3; ++axis) {
    const double distance = voxel[axis] * geometry.spacing[axis].value_or(1);
    for (int i = 0; i < 3; ++i) moved[i] += distance * axes[axis][i];
  }
  geometry.origin = moved;
}

void Geometry::move_origin_to(Offset voxel) { move_origin(*this, VoxelMap::shift(voxel).origin); }

void Geometry::coarsen(Vector3 step) {
  const bool is_placed = origin || has_spacing();
  move_origin(*this, VoxelMap::coarse(step).origin);
  for (int axis = 0; axis < 3 && is_placed; ++axis) {
    if (step[axis] != 1 && (spacing[axis] || unit.empty()))
      spacing[axis] = spacing[axis].value_or(1) * step[axis];
  }
}

Geometry Geometry::in_world(World target) const {
  Geometry result = *this;
  result.world = target;
  if (world == World::unknown || target == World::unknown || world == target) return result;
  const auto mirror = [](Vector3& vector) {
    for (const int i : {0, 1}) vector[i] = 0 - vector[i];  // Unlike −x, never −0.
  };
  if (result.origin) mirror(*result.origin);
  result.directions = directions.value_or(unturned);
  std::ranges::for_each(*result.directions, mirror);
  return result;
}

std::optional<Geometry> Geometry::in_unit(const std::string& target) const {
  if (unit == target) return *this;
  const double from = picometres_in(unit), to = picometres_in(target);
  if (from == 0 || to == 0) return std::nullopt;
  Geometry result = *this;
  result.unit = target;
  for (int axis = 0; axis < 3; ++axis) {
    if (spacing[axis]) result.spacing[axis] = *spacing[axis] * from / to;
    if (origin) (*result.origin)[axis] = (*origin)[axis] * from / to;
  }
  return result;
}

namespace {

// Imath multiplies row vectors from the left.
Imath::M44d to_world(const Geometry& geometry) {
  Imath::M44d matrix;
  for (int i = 0; i < 3; ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      matrix[axis][i] =
          geometry.directions.value_or(unturned)[axis][i] * geometry.spacing[axis].value_or(1);
    }
    matrix[3][i] = geometry.origin.value_or(Vector3{})[i];
  }
  return matrix;
}

}  // namespace

VoxelMap VoxelMap::coarse(Vector3 step) {
  VoxelMap map;
  for (int axis = 0; axis < 3; ++axis) {
    map.steps[axis][axis] = step[axis];
    map.origin[axis] = (step[axis] - 1) / 2;
  }
  return map;
}

VoxelMap VoxelMap::after(const VoxelMap& first) const {
  VoxelMap both{.origin = (*this)(first.origin)};
  for (int axis = 0; axis < 3; ++axis) both.steps[axis] = VoxelMap{steps}(first.steps[axis]);
  return both;
}

Vector3 VoxelMap::operator()(Vector3 voxel) const {
  Vector3 place = origin;
  for (int axis = 0; axis < 3; ++axis) {
    for (int i = 0; i < 3; ++i) place[i] += voxel[axis] * steps[axis][i];
  }
  return place;
}

std::optional<VoxelMap> map_between(Geometry from, Geometry to) {
  if (!from.has_spacing() || !to.has_spacing()) return std::nullopt;
  from = from.in_unit(to.unit).value_or(from).in_world(to.world);
  if (!from.origin || !to.origin) from.origin = to.origin = std::nullopt;
  if (!from.directions) from.directions = to.directions;
  if (!to.directions) to.directions = from.directions;
  for (int axis = 0; axis < 3; ++axis) {
    if (!from.spacing[axis] || !to.spacing[axis])
      from.spacing[axis] = to.spacing[axis] = std::nullopt;
  }
  if (!std::isnormal(to_world(to).determinant()))
    throw Error("a grid's axes lie in one plane; mend its header");
  const Imath::M44d matrix = to_world(from) * to_world(to).inverse();
  VoxelMap map;
  for (int i = 0; i < 3; ++i) {
    for (int axis = 0; axis < 3; ++axis) map.steps[axis][i] = matrix[axis][i];
    map.origin[i] = matrix[3][i];
  }
  return map;
}

}  // namespace gpuimg
