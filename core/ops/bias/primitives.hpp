#pragma once

#include <variant>

#include "core/ops/bias/node_steps.hpp"
#include "core/ops/bias/pair_steps.hpp"

namespace gpuimg {

// Each is called with every x, y and z of its extent().
using BiasStep =
    std::variant<TakeSparseSample, SpanRows, AverageBoxes, WeighFlatness, WeighPairs, SumAgainst,
                 SumProducts, SummariseRows, TakeRowCoefficients, ApplyField>;

class BiasPrimitives {
 public:
  virtual ~BiasPrimitives() = default;
  virtual void apply(const BiasStep& step) = 0;
};

}  // namespace gpuimg
