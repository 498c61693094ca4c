#include "core/preview/preview.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace gpuimg {

Panel panel_of(const std::string& title, const Thumbnail& thumbnail, DisplayRange range) {
  return {thumbnail.is_of_volume() ? fmt::format("{}, z = {}", title, thumbnail.plane()) : title,
          range.caption(), thumbnail.draw(range)};
}

Panel panel_of(const std::string& title, const Thumbnail& thumbnail) {
  if (thumbnail.look() == Look::picture) return panel_of(title, thumbnail, thumbnail.range());
  return {title,
          thumbnail.is_of_volume() ? "kx across, ky down, middle plane" : "kx across, ky down",
          thumbnail.draw(thumbnail.range())};
}

Canvas side_by_side(const std::vector<Panel>& panels) {
  constexpr Index margin = 12, title_scale = 2;
  constexpr Index top = 2 * margin + title_scale * Canvas::letter_height;
  const auto width_of = [](const Panel& panel) {
    return std::max({panel.picture.width(),
                     std::ssize(panel.title) * title_scale * Canvas::letter_width,
                     std::ssize(panel.caption) * Canvas::letter_width});
  };
  Index width = margin, height = 0;
  for (const Panel& panel : panels) {
    width += width_of(panel) + margin;
    height = std::max(height, panel.picture.height());
  }
  Canvas canvas(width, top + height + 2 * margin + Canvas::letter_height);
  Index left = margin;
  for (const Panel& panel : panels) {
    canvas.print(panel.title, left, margin, title_scale);
    canvas.paste(panel.picture, left, top);
    canvas.print(panel.caption, left, top + height + margin, 1);
    left += width_of(panel) + margin;
  }
  return canvas;
}

Canvas one_above_other(const Canvas& upper, const Canvas& lower) {
  Canvas both(std::max(upper.width(), lower.width()), upper.height() + lower.height());
  both.paste(upper, 0, 0);
  both.paste(lower, 0, upper.height());
  return both;
}

Canvas before_and_after(const Thumbnail& before, std::vector<Panel> between, const Thumbnail& after,
                        bool shares_range) {
  const DisplayRange in = before.range(), out = after.range();
  const double span = in.white - in.black;
  const bool near = out.black >= in.black - span / 2 && out.white <= in.white + span / 2 &&
                    out.white - out.black >= span / 8;
  between.insert(between.begin(), panel_of("input", before, in));
  between.push_back(panel_of("result", after, shares_range && near ? in : out));
  return side_by_side(between);
}

}  // namespace gpuimg
