#pragma once

#include "core/image/image_info.hpp"

namespace gpuimg {

inline constexpr Index max_axis_voxels = (Index{1} << 31) - 1;
inline constexpr Index max_values = Index{1} << 48;
inline constexpr Index max_channels = 4096;
inline constexpr Index max_pages = 1'000'000;
inline constexpr Index max_header_bytes = Index{64} << 20;

// Throws Error for sizes beyond the limits. After it, no product of an image's sizes overflows.
void check_limits(const ImageInfo& info);

// The size of all channels and frames, uncompressed. Checks the limits first.
Index stored_bytes(const ImageInfo& info);

}  // namespace gpuimg
