#pragma once

#include "core/image/bias_model.hpp"
#include "core/ops/bias/nodes.hpp"
#include "core/ops/bias/primitives.hpp"

namespace gpuimg {

// The weighted least squares problem for a change in a smooth field, over all pairs of nodes that
// lie `distances` apart along an axis.
class PairEquations {
 public:
  struct Sums {
    std::vector<float> pulls;  // One for each term.
    double weight = 0;
  };

  PairEquations(Backend& backend, const BiasNodes& nodes, Offset distances,
                const std::vector<Powers>& terms);

  // `field` is the logarithm so far. See WeighPairs for the others.
  Sums take(View<const float> field, float sharpness, bool is_from_zero = false);
  // The matrix for the weights of the last take(): its lower triangle, row by row.
  std::vector<float> products() const;

 private:
  struct Functions {
    std::array<Buffer, 3> tables;  // By axis.
    Index width = 0;
    Buffer products;
    Index count = 0;
  };

  Functions tabulate(bool in_twos, const std::vector<FunctionProduct>& products) const;
  std::vector<float> sum(View<const float> pairs, const Functions& functions) const;
  View<float> weights() const { return pairs_.view.frame(0, 2); }
  View<float> pulls() const { return pairs_.view.frame(1, 2); }

  Backend& backend_;
  const BiasNodes& nodes_;
  Offset distances_;
  Functions twos_, ones_;
  Grid<float> pairs_;
};

}  // namespace gpuimg
