#pragma once

#include <concepts>
#include <vector>

#include "core/image/pixels.hpp"
#include "core/image/view.hpp"

namespace gpuimg {

// Those that return a number return how many values they had to clamp.

void unpack_pixels(const Pixels& pixels, Index channel, View<float> out);
Index pack_pixels(View<const float> in, const Pixels& pixels, Index channel);

// From any type and layout to any other, with no detour through float32.
Index convert_channel(const Pixels& from, Index from_channel, const Pixels& to, Index to_channel);

// One channel as dense floats or doubles.
template <std::floating_point T>
std::vector<T> channel_values(const Pixels& pixels, Index channel) {
  std::vector<T> values(pixels.extent.voxels());
  const PixelType type = std::is_same_v<T, float> ? PixelType::f32 : PixelType::f64;
  convert_channel(pixels, channel,
                  Pixels::dense(reinterpret_cast<std::byte*>(values.data()), type,
                                ChannelLayout::planar, pixels.extent, 1),
                  0);
  return values;
}

// One row as doubles, for what inspects values rather than computes with them.
void read_row(const Pixels& pixels, Index channel, Index z, Index y, double* out);

}  // namespace gpuimg
