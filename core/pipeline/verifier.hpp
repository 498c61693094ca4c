#pragma once

#include "core/pipeline/slab_worker.hpp"

namespace gpuimg {

// Runs each slab on a second back end, from the same decoded pixels, and compares before rounding.
class Verifier {
 public:
  Verifier(Backend& other, const Filter& operation, const Subject& subject, int repeat)
      : other_(other, operation.plan(subject, other), subject, repeat) {}

  // What check() needs on the host and on the device, whichever of them the main back end is.
  Index bytes_needed(Extent output, const ImageInfo& input) const;

  Index memory_limit() const { return other_.backend().memory().limit(); }

  SlabWorker& worker() { return other_; }
  // These take `pixels` on the host.
  void absorb(const Placement& place, const Pixels& pixels, Range channels);
  void check(SlabWorker& main, const Placement& place, const Pixels& pixels, Index channel,
             View<const float> in, View<const float> out);
  Agreement result(const SlabWorker& main) const {
    return {difference_, main.task().tolerance(peak_)};
  }

 private:
  SlabWorker other_;
  double peak_ = 0, difference_ = 0;
};

}  // namespace gpuimg
