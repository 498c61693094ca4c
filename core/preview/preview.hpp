#pragma once

#include <string>

#include "core/preview/thumbnail.hpp"

namespace gpuimg {

struct Panel {
  std::string title, caption;
  Canvas picture;
};

Canvas side_by_side(const std::vector<Panel>& panels);
Canvas one_above_other(const Canvas& upper, const Canvas& lower);

Panel panel_of(const std::string& title, const Thumbnail& thumbnail, DisplayRange range);
Panel panel_of(const std::string& title, const Thumbnail& thumbnail);

// With `shares_range` both have the same grey scale, as long as the result keeps near it.
Canvas before_and_after(const Thumbnail& before, std::vector<Panel> between, const Thumbnail& after,
                        bool shares_range);

}  // namespace gpuimg
