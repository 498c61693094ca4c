#pragma once

#include "core/ops/match/match.hpp"

namespace gpuimg {

// Leaves each pair the inliers of a robust fit, or no match. The back end runs RANSAC's trials for
// all pairs at once, and the host refines the best of each.
void keep_inliers(std::span<const ViewPair> pairs, std::vector<std::vector<Match>>& matches,
                  const MatchOptions& options, Backend& backend);

}  // namespace gpuimg
