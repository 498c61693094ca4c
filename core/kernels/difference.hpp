#pragma once

#include <limits>

namespace gpuimg {

// |a − b|, where NaN equals NaN and is infinitely far from any number.
template <class Number>
constexpr Number difference(Number a, Number b) {
  const bool a_is_nan = a != a, b_is_nan = b != b;  // NOLINT(misc-redundant-expression)
  if (a == b || (a_is_nan && b_is_nan)) return 0;
  if (a_is_nan || b_is_nan) return std::numeric_limits<Number>::infinity();
  return a > b ? a - b : b - a;
}

}  // namespace gpuimg
