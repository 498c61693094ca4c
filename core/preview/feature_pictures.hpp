#pragma once

#include <span>
#include <utility>

#include "core/image/features.hpp"
#include "core/preview/canvas.hpp"
#include "core/preview/thumbnail.hpp"

namespace gpuimg {

// For the thumbnail of draw_features(), since rings would crowd a smaller one.
inline constexpr Index feature_picture_side = 1280;

// The strongest features, each as a ring of its scale with a line for its direction.
Canvas draw_features(const Thumbnail& picture, const Features& features);

// The pictures side by side, with lines between an even sample of the pairs.
Canvas draw_matches(const Thumbnail& a, const Thumbnail& b,
                    std::span<const std::pair<Keypoint, Keypoint>> pairs);

}  // namespace gpuimg
