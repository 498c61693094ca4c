#pragma once

#include "core/ops/bias/primitives.hpp"

namespace gpuimg {

class CpuBias final : public BiasPrimitives {
 public:
  void apply(const BiasStep& step) override;
};

}  // namespace gpuimg
