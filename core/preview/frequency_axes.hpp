#pragma once

#include "core/preview/canvas.hpp"

namespace gpuimg {

// Frames a centred spectrum of `extent` with ticks and numbers in index units. One sample is
// `scale` pixels of `picture`. `spikes` are samples to ring, and to label with their exact place.
Canvas with_frequency_axes(const Canvas& picture, Extent extent, double scale,
                           const std::vector<Offset>& spikes);

}  // namespace gpuimg
