#pragma once

#include "core/flow/planner.hpp"

namespace gpuimg {

// The part of a scan that a field is fitted to, averaged on a coarse grid. See AverageBoxes.
struct BiasNodes {
  Volume masses, levels, flatness;
  double unit = 1;     // The scan's value at level 0.
  VoxelMap to_voxels;  // From a node to the middle of its box.
  // Nodes in the length that all others are set by: an eighteenth of the mask's spread, which
  // makes it 2 mm in a person's brain.
  Vector3 grain{};
  double volume = 0;  // In cubic grains. A single plane counts as one grain thick.

  Extent extent() const { return levels.view.extent; }
};

struct NothingToFit : Error {
  using Error::Error;
};

// Of one frame of `scan`. The frames of `mask` go round. With none, it takes the foreground.
// Throws NothingToFit.
BiasNodes gather_nodes(Workspace& work, Source& scan, Source* mask, Index frame);

}  // namespace gpuimg
