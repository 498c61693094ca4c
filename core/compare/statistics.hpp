#pragma once

#include <limits>

#include "core/io/image_io.hpp"

namespace gpuimg {

// Over the finite values of all channels and frames; NaN where there are none.
struct Statistics {
  double min = std::numeric_limits<double>::quiet_NaN(), max = min, mean = min;
  Index non_finite = 0;
};

Statistics measure(Reader& reader, Index memory);

}  // namespace gpuimg
