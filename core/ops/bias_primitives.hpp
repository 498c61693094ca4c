#pragma once

#include <variant>

#include "core/kernels/bias_pairs.hpp"
#include "core/kernels/bias_samples.hpp"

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
