#pragma once

#include <vector>

#include "core/ops/match/hypotheses.hpp"

namespace gpuimg {

// The numbers of the matches that fit the model which the best of `starts` leads to. There are none
// where chance could give as many, or where they lie on a line.
std::vector<int> refined_inliers(TwoViewModel model, std::span<const PlacePair> matches,
                                 double max_error, std::span<const BestTrial> starts);

}  // namespace gpuimg
