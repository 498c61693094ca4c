#pragma once

#include "core/ops/convolve.hpp"

namespace gpuimg {

// Puts a method together from the back end's primitives. All give one result, NaN included.
std::unique_ptr<Correlator> make_correlator(Method method, const Kernel& kernel, Backend& backend);

}  // namespace gpuimg
