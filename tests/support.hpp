#pragma once

#include <iosfwd>
#include <memory>
#include <vector>

#include "core/flow/adaptors.hpp"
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

Image part_of(const Image& whole, const Box& box);

Volume upload(const Image& image);
Image download(View<const float> view);

// An operation on an image in memory, pulled in blocks of at most `block`. By default it is not
// cut.
class Chain {
 public:
  Chain(const Operation& operation, const Image& input, Extent block = {0, 0, 0},
        bool spills = false);

  Image image() { return pull(dynamic_cast<Filter&>(*stage_)); }
  Points points();
  Image side_image(const Side& side) { return pull(*stage_->side_image(side, 0)); }

 private:
  Demand demand_for(Extent whole) const;
  Image pull(Source& source) const;

  Extent block_;
  bool spills_;
  Workspace work_;
  std::unique_ptr<Source> input_;
  Images images_;
  Step step_;
  std::unique_ptr<Stage> stage_;
};

inline Image run(const Operation& operation, const Image& input, Extent block = {0, 0, 0}) {
  return Chain(operation, input, block).image();
}

// NaN equals NaN, and is infinitely far from any number.
double max_abs_difference(const Image& a, const Image& b);

}  // namespace gpuimg::test
