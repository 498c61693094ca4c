#pragma once

#include "core/ops/backend.hpp"
#include "core/ops/resampler.hpp"

namespace gpuimg {

// The deviation of a frame's white noise: the median over stretches of rows that are not flat.
// Which are taken does not depend on the slabs.
class NoiseMeter {
 public:
  // It takes rows on which `reduce` puts nodes of `grid`.
  NoiseMeter(Backend& backend, const Resampler& reduce, Index width, Extent grid);

  // `in` holds `held`, which is the source of at least the grid's slab `own`.
  void add(View<const float> in, const Slab& held, const Slab& own);
  double deviation() const;

 private:
  Backend& backend_;
  const Resampler& reduce_;
  Extent stretches_;
  Index stride_;
  std::vector<double> deviations_;
};

}  // namespace gpuimg
