#pragma once

#include "core/ops/sift/patches.hpp"
#include "cuda/device.cuh"

namespace gpuimg::cuda {

class DeviceSift final : public SiftPrimitives {
 public:
  explicit DeviceSift(Device& device) : device_(device) {}

  void apply(const PictureStep& step) override;
  void find_extrema(const ScaleSpace& space, int octave, std::span<SortKey> keys,
                    SiftTally* tally) override;
  void orient(const Orient& step) override;
  void describe(const Describe& step) override;

 private:
  Device& device_;
};

}  // namespace gpuimg::cuda
