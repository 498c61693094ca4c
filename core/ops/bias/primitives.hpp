#pragma once

#include <variant>

#include "core/backend/backend.hpp"
#include "core/ops/bias/node_steps.hpp"
#include "core/ops/bias/pair_steps.hpp"

namespace gpuimg {

// Each is called with every x, y and z of its extent().
using BiasStep = std::variant<TakeSparseSample, SpanRows, AddUp<Spread>, AverageBoxes,
                              WeighFlatness, WeighPairs, SumAgainst, SumProducts, SummariseRows,
                              AddUp<FieldSummary>, TakeRowCoefficients, ApplyField>;

class BiasPrimitives {
 public:
  virtual ~BiasPrimitives() = default;
  virtual void apply(const BiasStep& step) = 0;
};

template <class Result>
Result total_of(Backend& backend, const Grid<Result>& rows) {
  AddUp<Result> step{rows.view.data, rows.view.extent.voxels()};
  const Grid<Result> parts(backend.memory(), step.extent());
  step.out = parts.view.data;
  backend.bias().apply(step);
  Result total;
  for (const Result& part : backend.to_host(step.out, step.extent().x)) total.add(part);
  return total;
}

}  // namespace gpuimg
