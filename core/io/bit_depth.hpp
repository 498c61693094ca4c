#pragma once

#include <cmath>

#include "core/image/image_info.hpp"

namespace gpuimg {

// Notes that a file uses only the low `bits` of each value, unless that is all of an integer's.
inline void set_bit_depth(ImageInfo& info, Index bits) {
  const int magnitude_bits = static_cast<int>(bits) - (name_of(info.type).starts_with('i') ? 1 : 0);
  if (is_float(info.type) || magnitude_bits < 1 || bits >= 8 * size_of(info.type)) return;
  info.white = std::ldexp(1.0, magnitude_bits) - 1;
}

}  // namespace gpuimg
