#pragma once

#include <vector>

#include "core/preview/preview.hpp"

namespace gpuimg {

// Two sets of finite values on one scale, the first in grey and the second in colour.
Panel histogram_panel(std::vector<float> before, const std::vector<float>& after);

}  // namespace gpuimg
