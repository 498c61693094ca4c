#pragma once

#include <iosfwd>
#include <vector>

#include "core/ops/operation.hpp"

namespace gpuimg {
std::ostream& operator<<(std::ostream& out, Extent extent);
}

namespace gpuimg::test {

// The CPU, or the GPU where GPUIMG_TEST_BACKEND is "cuda".
Backend& backend();
void close_backend();  // While the CUDA runtime is still there.

struct Image {
  Extent extent;
  std::vector<double> values = std::vector<double>(extent.voxels());

  double& at(Index x, Index y, Index z = 0) { return values[(z * extent.y + y) * extent.x + x]; }
  double at(Index x, Index y, Index z = 0) const {
    return values[(z * extent.y + y) * extent.x + x];
  }
};

// Values that float32 holds exactly.
Image random_image(Extent extent, unsigned seed, float low = -1, float high = 1);

Image cut(const Image& whole, const Slab& slab);  // Planes and rows beyond it wrap round.

Volume upload(const Image& image);
Image download(View<const float> view);

// Cut into slabs of at most `slab` as the pipeline cuts them; by default in one piece.
Image run(const Filter& operation, const Image& input, Extent slab = {0, 0, 0});

// NaN equals NaN, and is infinitely far from any number.
double max_abs_difference(const Image& a, const Image& b);

}  // namespace gpuimg::test
