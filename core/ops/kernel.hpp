#pragma once

#include <array>
#include <vector>

#include "core/ops/correlation.hpp"

namespace gpuimg {

// A convolution kernel in double precision: its weights, or a sum of separable terms, or both.
// A wide Gaussian in 3-D exists only as a term, since all its weights would not fit in memory.
class Kernel {
 public:
  using Line = std::vector<double>;
  using Term = std::array<Line, 3>;  // Along x, y and z.

  static constexpr Index max_length = Index{1} << 20;   // Along one axis.
  static constexpr Index max_weights = Index{1} << 27;  // For the methods that need them all.

  // Finds out whether the weights are separable. Throws UsageError unless they are all finite.
  Kernel(Extent extent, std::vector<double> weights);
  // Shorter lines are centred on the longest.
  explicit Kernel(std::vector<Term> terms);

  Extent extent() const { return extent_; }
  bool is_separable() const { return !terms_.empty(); }
  Index term_count() const { return std::ssize(terms_); }
  double sum() const;
  double magnitude() const;  // Σ|weight|.
  bool removes_mean() const;

  void flip();
  void normalize();  // To a sum of 1. Throws UsageError where the sum is 0.

  Taps taps() const;
  std::vector<Factors> factors() const;

 private:
  double at(Index x, Index y, Index z) const;
  double magnitude_bound() const;

  Extent extent_;
  std::vector<double> weights_;
  std::vector<Term> terms_;
};

}  // namespace gpuimg
