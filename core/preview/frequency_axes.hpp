#pragma once

#include "core/preview/canvas.hpp"

namespace gpuimg {

// Frames a centred spectrum of `extent` with ticks and numbers in index units. One sample is
// `scale` pixels of `picture`.
Canvas with_frequency_axes(const Canvas& picture, Extent extent, double scale);

}  // namespace gpuimg
