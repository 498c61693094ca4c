#pragma once

#include "core/image/pixels.hpp"
#include "core/image/view.hpp"

namespace gpuimg {

// Those that return a number return how many values they had to clamp.

void unpack_pixels(const Pixels& pixels, Index channel, View<float> out);
Index pack_pixels(View<const float> in, const Pixels& pixels, Index channel);

// From any type and layout to any other, with no detour through float32.
Index convert_channel(const Pixels& from, Index from_channel, const Pixels& to, Index to_channel);

// One row as doubles, for what inspects values rather than computes with them.
void read_row(const Pixels& pixels, Index channel, Index z, Index y, double* out);

}  // namespace gpuimg
