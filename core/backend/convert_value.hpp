#pragma once

#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "core/image/extent.hpp"

namespace gpuimg {

// Half types are classes, which compute as float.
template <class T>
using Arithmetic = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

template <class T>
constexpr bool is_finite(T value) {
  return value >= std::numeric_limits<T>::lowest() && value <= std::numeric_limits<T>::max();
}

// `value` as a `To`: rounded to the nearest (ties to even) and clamped, never rescaled. NaN becomes
// 0 in an integer. `clipped` counts the values that were beyond the type's range.
template <class To, class From>
GPUIMG_HOST_DEVICE inline To convert_value(From stored, unsigned& clipped) {
  using Value = Arithmetic<From>;
  using Limits = std::numeric_limits<Arithmetic<To>>;
  const auto value = static_cast<Value>(stored);
  if constexpr (std::is_same_v<To, From>) {
    return stored;
  } else if constexpr (std::is_same_v<To, double> ||
                       (std::is_same_v<To, float> && !std::is_same_v<From, double>)) {
    return static_cast<To>(value);
  } else if constexpr (!std::is_integral_v<To>) {
    constexpr double largest = std::is_arithmetic_v<To> ? Limits::max() : 65504;
    const auto wide = static_cast<double>(value);
    const bool beyond = is_finite(wide) && (wide > largest || wide < -largest);
    clipped += beyond ? 1 : 0;
    return To(static_cast<Arithmetic<To>>(beyond ? (wide > 0 ? largest : -largest) : wide));
  } else if constexpr (std::is_integral_v<Value>) {
    if (std::in_range<To>(value)) return static_cast<To>(value);
    ++clipped;
    return value > 0 ? Limits::max() : Limits::lowest();
  } else if constexpr (sizeof(To) <= 2 && std::is_same_v<Value, float>) {
    // The common case, with no branch or call, so that it vectorises.
    constexpr float low = Limits::lowest(), high = Limits::max();
    constexpr float rounder = 0x1.8p23F;  // A sum with this has no bits for a fraction.
    clipped += ((value >= low - 0.5F) & (value <= high + 0.5F)) ? 0 : 1;
    const float number = value == value ? value : 0;  // NOLINT(misc-redundant-expression)
    const float raised = number > low ? number : low;
    return static_cast<To>(static_cast<int>(((raised < high ? raised : high) + rounder) - rounder));
  } else {
    const double whole = rint(static_cast<double>(value));
    constexpr double end = static_cast<double>(Limits::max()) + 1;  // A power of two, so exact.
    if (whole >= static_cast<double>(Limits::lowest()) && whole < end) {
      return static_cast<To>(whole);
    }
    ++clipped;
    return whole > 0 ? Limits::max() : whole < 0 ? Limits::lowest() : 0;
  }
}

// By ITU-R BT.601, as in OpenCV. The products are exact, so grey stays as it is on any chip.
template <class T>
GPUIMG_HOST_DEVICE inline float luma_of(T red, T green, T blue) {
  const auto wide = [](T value) { return static_cast<double>(static_cast<float>(value)); };
  return static_cast<float>((299 * wide(red) + 587 * wide(green) + 114 * wide(blue)) * 0.001);
}

}  // namespace gpuimg
