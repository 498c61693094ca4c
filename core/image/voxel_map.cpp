#include "core/image/voxel_map.hpp"

#include <Imath/ImathMatrix.h>

#include "core/error.hpp"

namespace gpuimg {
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
