#pragma once

#include <cmath>
#include <limits>
#include <string>

#include "core/io/image_io.hpp"

namespace gpuimg {

// |a − b|, where NaN equals NaN and is infinitely far from any number.
template <class Number>
constexpr Number difference(Number a, Number b) {
  const bool a_is_nan = a != a, b_is_nan = b != b;  // NOLINT(misc-redundant-expression)
  if (a == b || (a_is_nan && b_is_nan)) return 0;
  if (a_is_nan || b_is_nan) return std::numeric_limits<Number>::infinity();
  return a > b ? a - b : b - a;
}

// Values agree when |a − b| ≤ atol + rtol × |b|. NaN equals NaN and differs from any number.
struct Tolerance {
  double atol = 0, rtol = 0;

  void validate() const;  // Throws UsageError.

  template <class Number>
  bool allows(Number gap, Number b) const {
    return gap == 0 || (std::isfinite(gap) && gap <= atol + rtol * std::abs(b));
  }
};

struct Comparison {
  bool agree = true;
  std::string summary;  // One line: the largest difference and where, or how the shapes differ.
};

struct CompareOptions {
  Tolerance tolerance;
  ReadOptions read;
  Index memory = 0;
};

// Writes |a − b| to `diff`, unless that is empty: as it is where the format has floats, and else as
// one grey picture of the largest difference at each x and y, scaled to white. With
// `diff_only_if_different` a pair that agrees gets none. Throws FileError.
Comparison compare_images(const std::string& a, const std::string& b, const CompareOptions& options,
                          const std::string& diff, bool diff_only_if_different, const Warn& warn);

}  // namespace gpuimg
