#pragma once

#include "core/image/geometry.hpp"

namespace gpuimg {

// From one grid's voxel coordinates to other coordinates.
struct VoxelMap {
  Directions steps = unturned;  // What one voxel along x, y and z adds.
  Vector3 origin{};

  Vector3 operator()(Vector3 voxel) const;
};

// To the voxels of `to` that lie at the same places. Nothing where either has no spacing. What only
// one of them says of origin and directions holds for both. Throws Error.
std::optional<VoxelMap> map_between(Geometry from, Geometry to);

}  // namespace gpuimg
