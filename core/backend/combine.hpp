#pragma once

#include <limits>

#include "core/backend/convert_value.hpp"

namespace gpuimg {

// The voxel-by-voxel steps between an operation's passes: target = f(target, source).
enum class Combine {
  copy,
  add,
  mark_non_finite,   // 1 where the source is NaN or infinite, else 0.
  sign_of_infinite,  // ±1 where the source is ±∞, else 0.
  // The source counts the non-finite inputs that reach a voxel, plus or minus the signs with which
  // infinite ones arrive. It is above 0 just when a NaN or an infinity of that sign is among them.
  add_infinity_if_reached,
  subtract_infinity_if_reached,
  clear_where_marked,
  set_to_nan,
  subtract,
};

constexpr float combine_values(Combine how, float target, float source) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  switch (how) {
    case Combine::copy:
      return source;
    case Combine::add:
      return target + source;
    case Combine::mark_non_finite:
      return is_finite(source) ? 0.0F : 1.0F;
    case Combine::sign_of_infinite:
      return source == infinity ? 1.0F : source == -infinity ? -1.0F : 0.0F;
    case Combine::add_infinity_if_reached:
      return source > 0.5F ? target + infinity : target;
    case Combine::subtract_infinity_if_reached:
      return source > 0.5F ? target - infinity : target;
    case Combine::clear_where_marked:
      return source == 0 ? target : 0.0F;
    case Combine::set_to_nan:
      return std::numeric_limits<float>::quiet_NaN();
    case Combine::subtract:
      break;
  }
  return target - source;
}

}  // namespace gpuimg
