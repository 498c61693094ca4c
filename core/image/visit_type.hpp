#pragma once

#define IMATH_HALF_NO_LOOKUP_TABLE  // Keeps Imath's half header-only.
#include <Imath/half.h>

#include <utility>

#include "core/image/pixel_type.hpp"

namespace gpuimg {

// Calls `visitor` with a zero of the host's C++ type for `type`.
template <class Visitor>
decltype(auto) visit_type(PixelType type, Visitor&& visitor) {
  return visit_type_with<Imath::half>(type, std::forward<Visitor>(visitor));
}

}  // namespace gpuimg
