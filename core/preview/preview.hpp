#pragma once

#include <string>

#include "core/preview/thumbnail.hpp"

namespace gpuimg {

struct Panel {
  std::string title, caption;
  Canvas picture;
};

Canvas side_by_side(const std::vector<Panel>& panels);

// With `shares_range` both have the same grey scale, as long as the result keeps near it.
Canvas before_and_after(const Thumbnail& before, const Thumbnail& after, bool shares_range);

}  // namespace gpuimg
