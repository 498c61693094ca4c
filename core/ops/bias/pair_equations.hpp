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
  using Product = std::array<std::uint8_t, 3>;
  struct Functions {
    std::array<Buffer, 3> tables;  // By axis.
    Index width = 0;
    Buffer products;
    Index count = 0;
  };

  Functions tabulate(bool in_twos, const std::vector<Product>& products) const;
  void sum(View<const float> pairs, const Functions& functions, const Buffer& products, Index count,
           float* out) const;

  Backend& backend_;
  const BiasNodes& nodes_;
  Offset distances_;
  Functions twos_, ones_;
  Buffer plain_;  // The product that sums the weights alone.
  Grid<float> weights_, pulls_;
};

}  // namespace gpuimg
