#pragma once

#include "core/flow/planner.hpp"
#include "core/ops/bias/field_renderer.hpp"

namespace gpuimg {

// The part of a scan that a field is fitted to, averaged on a coarse grid. See AverageBoxes.
struct BiasNodes {
  Volume masses, levels, weights, flatness;
  double unit = 1;     // The scan's value at level 0.
  VoxelMap to_voxels;  // From a node to the middle of its box.
  // Nodes in the length that all others are set by: an eighteenth of the mask's spread, which
  // makes it 2 mm in a person's brain.
  Vector3 grain{};
  double volume = 0;      // In cubic grains. A single plane counts as one grain thick.
  double dark_share = 0;  // Of the mask, which lies on the scan's background.

  Extent extent() const { return levels.view.extent; }
};

struct NothingToFit : Error {
  using Error::Error;
};

// One frame of a scan. The frames of the mask and of the weights go round.
struct FitInput {
  Source& scan;
  Source *mask = nullptr, *weights = nullptr;
  Index frame = 0;
};

// A node is about `coarseness` grains wide. With no mask it takes the foreground, of the scan as
// `correction` leaves it if there is one. `noise_floor` is found without one, and then kept to.
// Throws NothingToFit, and Error for weights that cannot be.
BiasNodes gather_nodes(Workspace& work, const FitInput& input, const FieldRenderer* correction,
                       float& noise_floor, double coarseness);

}  // namespace gpuimg
