#pragma once

#include "core/image/geometry.hpp"
#include "core/image/points.hpp"

namespace gpuimg {

// The most one-to-one pairs of points that share a frame and lie within the ellipsoid with the
// half-axes `distance`, its surface included. 0 on an axis asks for equal coordinates there.
// All numbers are finite.
Index count_matches(const Points& a, const Points& b, Vector3 distance);

}  // namespace gpuimg
