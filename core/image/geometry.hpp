#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "core/image/extent.hpp"

namespace gpuimg {

using Vector3 = std::array<double, 3>;
using Directions = std::array<Vector3, 3>;  // A unit vector in the world for each of x, y and z.

inline constexpr Directions unturned{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

// The anatomical meaning of the world's axes, where a file gives one.
enum class World { unknown, ras, lps };

// Where the voxels lie. Whatever the file does not say stays empty.
struct Geometry {
  std::array<std::optional<double>, 3> spacing;  // Positive, in `unit`.
  std::string unit;                              // As standard_unit() spells it.
  std::optional<Vector3> origin;                 // The centre of voxel (0, 0, 0), in `unit`.
  std::optional<Directions> directions;
  World world = World::unknown;
  std::optional<double> frame_seconds;  // From one frame to the next.

  bool operator==(const Geometry&) const = default;
  bool has_spacing() const { return spacing[0] || spacing[1] || spacing[2]; }
  bool is_moved() const { return origin && *origin != Vector3{}; }
  bool is_turned() const { return directions && *directions != unturned; }

  // Makes `voxel` the new (0, 0, 0), after a crop or a pad.
  void move_origin_to(Offset voxel);
  // For a grid whose voxels each cover `step` of these, from the same corner on.
  void coarsen(Vector3 step);
  // The same places with x and y negated as needed. A world that is unknown keeps its numbers.
  Geometry in_world(World target) const;
  // The same lengths in another unit; nothing where either unit is not a known length.
  std::optional<Geometry> in_unit(const std::string& target) const;
};

// "m", "cm", "mm", "um", "nm", "angstrom", "pm" or "inch" for any usual spelling of those, nothing
// for "pixel" and its like, and any other text as it is.
std::string standard_unit(std::string_view text);

// From one grid's voxel coordinates to other coordinates.
struct VoxelMap {
  Directions steps = unturned;  // What one voxel along x, y and z adds.
  Vector3 origin{};

  static VoxelMap shift(Offset by) { return {.origin = {real(by.x), real(by.y), real(by.z)}}; }
  // From a grid whose voxels each cover `step` of the other's, from the same corner on.
  static VoxelMap coarse(Vector3 step);

  Vector3 operator()(Vector3 voxel) const;
  VoxelMap after(const VoxelMap& first) const;
  bool operator==(const VoxelMap&) const = default;
};

// To the voxels of `to` that lie at the same places. Nothing where either has no spacing. What only
// one of them says of origin and directions holds for both. Throws Error.
std::optional<VoxelMap> map_between(Geometry from, Geometry to);

}  // namespace gpuimg
