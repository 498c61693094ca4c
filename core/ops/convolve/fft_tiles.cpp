#include "core/ops/convolve/fft_tiles.hpp"

#include <algorithm>
#include <limits>
#include <vector>

namespace gpuimg {
namespace {

// Lengths 2ⁿ times 1, 9, 5 or 3, from the kernel's up to where the overlap no longer matters.
std::vector<Index> candidate_lengths(Index kernel, Index out) {
  const Index enough = std::min(out + kernel - 1, std::max<Index>(16 * kernel, 512));
  std::vector<Index> lengths;
  for (Index eighth = 2;; eighth *= 2) {
    for (const Index length : {8 * eighth, 9 * eighth, 10 * eighth, 12 * eighth}) {
      if (length >= kernel) lengths.push_back(length);
      if (length >= enough) return lengths;
    }
  }
}

}  // namespace

double total_cost(const FftTiles& tiles, TileCost cost) {
  const Index voxels = tiles.tile.voxels();
  return static_cast<double>(tiles.count()) * static_cast<double>(voxels) * cost(voxels);
}

FftTiles cheapest_fft_tiles(Extent kernel, Extent out, TileCost cost) {
  const auto lengths = [&](int axis) {
    const bool transformed = axis == 0 || kernel[axis] > 1;
    return transformed ? candidate_lengths(kernel[axis], out[axis]) : std::vector<Index>{1};
  };
  const auto xs = lengths(0), ys = lengths(1), zs = lengths(2);
  FftTiles best;
  double lowest = std::numeric_limits<double>::infinity();
  for (const Index z : zs) {
    for (const Index y : ys) {
      for (const Index x : xs) {
        const FftTiles tiles = FftTiles::of({x, y, z}, kernel, out);
        if (const double total = total_cost(tiles, cost); total < lowest) {
          lowest = total;
          best = tiles;
        }
      }
    }
  }
  return best;
}

}  // namespace gpuimg
