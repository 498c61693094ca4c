#pragma once

#include "core/image/pixels.hpp"
#include "core/image/view.hpp"
#include "core/kernels/combine.hpp"
#include "cuda/device.cuh"

namespace gpuimg::cuda {

// Backend's functions of the same names.
void unpack(Device& device, const Pixels& pixels, Index channel, View<float> out);
Index pack(Device& device, View<const float> in, const Pixels& pixels, Index channel);
void combine(Device& device, Combine how, View<const float> source, View<float> target);

}  // namespace gpuimg::cuda
