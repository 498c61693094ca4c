#pragma once

#include "core/backend/combine.hpp"
#include "core/backend/resample.hpp"
#include "core/image/pixels.hpp"
#include "core/image/view.hpp"
#include "cuda/device.cuh"

namespace gpuimg::cuda {

// Backend's functions of the same names.
void unpack(Device& device, const Pixels& pixels, Index channel, View<float> out);
Index pack(Device& device, View<const float> in, const Pixels& pixels, Index channel);
void resample(Device& device, const Resample& step);
void combine(Device& device, Combine how, View<const float> source, View<float> target);

}  // namespace gpuimg::cuda
