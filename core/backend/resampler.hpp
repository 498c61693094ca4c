#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/backend/backend.hpp"
#include "core/image/geometry.hpp"

namespace gpuimg {

// Takes weighted means onto another grid, with the same first corner. It passes over NaN and what
// lies beyond the border. Blocks change no byte.
class Resampler {
 public:
  // A Gaussian blur. `step` is from one output to the next, and like `sigma` in input voxels.
  Resampler(Backend& backend, Extent in, Extent out, Vector3 step, Vector3 sigma);
  // The mean of what each output covers.
  Resampler(Backend& backend, Extent in, Extent out, Vector3 step);

  // The output that covers `in`. Its last voxel may reach beyond.
  static Extent grid_for(Extent in, Vector3 step);

  Range source_of(int axis, Range out) const;
  Box source_of(Box out) const;
  Extent source_extent(Extent out) const;  // At most.
  Index nearest_source(int axis, Index out) const;
  Index work_bytes(Extent out) const;  // With the result.
  // What is left of white noise.
  double noise_gain() const;

  // `in` holds `held`, which holds source_of(out). Raises `saw_non_finite`, in the back end's
  // memory, if it meets any. The result is put `into` a view where one is given.
  Volume run(View<const float> in, const Box& held, const Box& out, std::uint32_t* saw_non_finite,
             View<float> into = {});

 private:
  struct Axis {
    Index in = 1;
    double step = 1;
    int taps = 1;
    std::vector<Index> first;
    double noise_gain = 1;
    std::vector<float> weights;
    Index stored_frames = 0;  // The tables in the back end are repeated for so many.
    Buffer stored_first, stored_weights;
  };
  using FirstTap = std::function<Index(Index out)>;
  using Weight = std::function<double(Index out, Index in)>;

  void set_axis(int axis, Index in, double step, Index taps, const FirstTap& first,
                const Weight& weight);
  void store(Axis& axis, Index frames);
  std::vector<int> passes() const;

  Backend& backend_;
  Extent out_;
  std::array<Axis, 3> axes_;
};

}  // namespace gpuimg
