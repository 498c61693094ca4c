#pragma once

#include "core/ops/bias/primitives.hpp"
#include "cuda/device.cuh"

namespace gpuimg::cuda {

class CudaBias final : public BiasPrimitives {
 public:
  explicit CudaBias(Device& device) : device_(device) {}
  void apply(const BiasStep& step) override;

 private:
  Device& device_;
};

}  // namespace gpuimg::cuda
