#pragma once

#include <span>
#include <vector>

#include "core/image/image_info.hpp"

// Between Geometry and the 2, 3 or 4 dimensions of NRRD and MetaImage, where time is the fourth.
namespace gpuimg {

// The geometry in LPS, unless its world is unknown.
ImageInfo in_lps(ImageInfo info);
// 4 with frames; 2 for a picture whose geometry says nothing of z; else 3.
int dimensions_needed(const ImageInfo& info);

// Each of these has `dimensions` entries. An unknown step is 1.
std::vector<Index> sizes_of(const ImageInfo& info, int dimensions);
std::vector<double> steps_of(const Geometry& geometry, int dimensions);
std::vector<double> origin_of(const Geometry& geometry, int dimensions);
std::vector<double> direction_of(const Geometry& geometry, int axis, int dimensions);

// The first three, filled up with zeros; nothing unless they are finite.
std::optional<Vector3> to_vector(std::span<const double> values);
// Sets an axis's direction, and returns the vector's length. Ignores one that has no length.
std::optional<double> set_direction(Geometry& geometry, int axis, std::span<const double> vector);
// Ignores zero and NaN. A negative step turns the axis round.
void set_step(Geometry& geometry, int axis, double step);

}  // namespace gpuimg
