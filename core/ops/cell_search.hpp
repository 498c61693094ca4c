#pragma once

#include "core/ops/cones.hpp"
#include "core/ops/detector.hpp"
#include "core/ops/peak_finder.hpp"

namespace gpuimg {

// What ivote3's options come to for one input.
struct CellPlan {
  Extent whole;
  Vector3 radius{};  // In voxels.
  Vector3 step{};    // Voxels from one node of the voting grid to the next.
  VoteShape shape;
  bool is_dark = false;
  PeakRule rule;  // With no threshold, it is chosen for each frame.
  Warn warn;
};

// All that follows from a VoteShape alone, which the inputs of a batch mostly share.
struct VoteModel {
  Cones cones;
  double ball_votes = 0, noise_votes = 0;
};

std::unique_ptr<Search> make_cell_search(const CellPlan& plan, const VoteModel& model,
                                         Backend& backend);

}  // namespace gpuimg
