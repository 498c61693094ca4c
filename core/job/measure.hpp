#pragma once

#include <vector>

#include "core/flow/planner.hpp"
#include "core/io/tables/point_table.hpp"
#include "core/job/input.hpp"

namespace gpuimg {

// For each channel of the input, as it is stored: the mean within `radius` of each point's voxel,
// and the median of the shell from 1.5 to 2 radii. It reads the input once more, on the host, and
// within the memory and the scratch folder of the chain. The points lie in the cropped input.
std::vector<PointColumn> measure_points(const Job& job, const JobOptions& options, Input& input,
                                        Workspace& chain, const Points& points, Vector3 radius);

}  // namespace gpuimg
