#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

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

// Two pictures of a set, by their places in it.
struct Link {
  int a = 0, b = 0;
  Index matches = 0;
};

// A row and a column for each picture, brighter where more matches link them.
Canvas draw_links(const std::vector<std::string>& names, const std::vector<Link>& links);

}  // namespace gpuimg
