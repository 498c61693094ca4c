#pragma once

#include <array>

#include "core/image/geometry.hpp"
#include "core/ops/backend.hpp"

namespace gpuimg {

// A Gaussian blur whose outputs lie on another grid, with the same first corner. It passes over
// NaN and what lies beyond the border. Slabs change no byte.
class Resampler {
 public:
  // `step` is from one output to the next, and like `sigma` in input voxels.
  Resampler(Backend& backend, Extent in, Extent out, Vector3 step, Vector3 sigma);

  Slab source_of(const Slab& out) const;
  Extent source_extent(Extent out) const;  // At most.
  Index nearest_source(int axis, Index out) const;
  Index work_bytes(Extent out) const;  // With the result.
  // What is left of white noise.
  double noise_gain() const;

  // `in` holds source_of(out). Raises `saw_non_finite`, in the back end's memory, if it meets any.
  Volume run(View<const float> in, const Slab& out, std::uint32_t* saw_non_finite) const;

 private:
  struct Axis {
    Index in = 1;
    double step = 1;
    int taps = 1;
    std::vector<Index> first;
    double noise_gain = 1;
    Buffer stored_first, stored_weights;
  };
  Axis make_axis(Index in, Index out, double step, double sigma) const;
  std::vector<int> passes() const;

  Backend& backend_;
  Extent out_;
  std::array<Axis, 3> axes_;
};

}  // namespace gpuimg
