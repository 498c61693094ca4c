#pragma once

#include "core/image/extent.hpp"

namespace gpuimg {

// Overlap-save: each transform of a `tile` of input gives a `step` of output.
struct FftTiles {
  Extent tile, step, counts;

  static constexpr FftTiles of(Extent tile, Extent kernel, Extent out) {
    FftTiles tiles{tile, {}, {}};
    for (int axis = 0; axis < 3; ++axis) {
      tiles.step[axis] = tile[axis] - kernel[axis] + 1;
      tiles.counts[axis] = ceil_div(out[axis], tiles.step[axis]);
    }
    return tiles;
  }

  constexpr Index count() const { return counts.voxels(); }
  // In 32 bits, which a GPU divides several times faster.
  constexpr Offset corner(Index index) const {
    const auto across = static_cast<unsigned>(counts.x), down = static_cast<unsigned>(counts.y);
    const unsigned row = static_cast<unsigned>(index) / across;
    return {static_cast<unsigned>(index) % across * step.x, row % down * step.y,
            row / down * step.z};
  }
  // Complex values in a tile's half spectrum.
  constexpr Index frequencies() const { return (tile.x / 2 + 1) * tile.rows(); }
};

// The cost of one voxel of a tile with this many voxels.
using TileCost = double (*)(Index tile_voxels);

FftTiles cheapest_fft_tiles(Extent kernel, Extent out, TileCost cost);
double total_cost(const FftTiles& tiles, TileCost cost);

}  // namespace gpuimg
