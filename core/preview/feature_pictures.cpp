#include "core/preview/feature_pictures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/preview/preview.hpp"

namespace gpuimg {
namespace {

constexpr Index most_rings = 1500, most_lines = 200;
// Neighbouring lines differ in colour, so that the eye can follow one.
constexpr std::array<Colour, 5> line_colours{
    {Canvas::marker, {80, 220, 255}, {120, 255, 120}, {255, 120, 200}, {255, 110, 70}}};

struct Spot {
  Index x, y;
};

// A file may put a feature anywhere, but a line to it should not take for ever.
Index on_canvas(float coordinate, double scale) {
  constexpr double far = 1e4;
  return static_cast<Index>(std::clamp(std::floor((coordinate + 0.5) * scale), -far, far));
}

Spot spot_of(const Keypoint& keypoint, const Thumbnail& picture) {
  return {on_canvas(keypoint.x, picture.scale()), on_canvas(keypoint.y, picture.scale())};
}

// So that marks stand out on white too.
Canvas dimmed(const Thumbnail& picture) {
  const DisplayRange range = picture.range();
  return picture.draw({range.black, std::lerp(range.black, range.white, 1.6)});
}

Canvas with_count(Canvas picture, std::string_view things, Index all, std::string caption) {
  return side_by_side(
      {{fmt::format("{}: {}", things, all), std::move(caption), std::move(picture)}});
}

}  // namespace

Canvas draw_features(const Thumbnail& picture, const Features& features) {
  const Index all = std::ssize(features.keypoints);
  std::vector<Keypoint> shown = features.keypoints;
  std::ranges::stable_sort(shown, std::greater{}, &Keypoint::score);
  shown.resize(std::min(all, most_rings));
  Canvas canvas = dimmed(picture);
  for (const Keypoint& keypoint : shown) {
    const auto [x, y] = spot_of(keypoint, picture);
    const double radius = std::max(2.0, std::round(2 * keypoint.size * picture.scale()));
    canvas.ring(x, y, std::lround(radius), std::lround(radius), Canvas::marker);
    canvas.line(x, y, x + std::lround(radius * std::cos(keypoint.angle)),
                y + std::lround(radius * std::sin(keypoint.angle)), Canvas::marker);
  }
  return with_count(
      std::move(canvas), "features", all,
      fmt::format("{}rings of radius 2 sigma",
                  all > most_rings ? fmt::format("the strongest {}, as ", most_rings) : ""));
}

Canvas draw_matches(const Thumbnail& a, const Thumbnail& b,
                    std::span<const std::pair<Keypoint, Keypoint>> pairs) {
  constexpr Index gap = 12, dot_radius = 2;
  const Canvas left = dimmed(a), right = dimmed(b);
  const Index shift = left.width() + gap;
  Canvas canvas(shift + right.width(), std::max(left.height(), right.height()));
  canvas.paste(left, 0, 0);
  canvas.paste(right, shift, 0);
  const Index all = std::ssize(pairs), shown = std::min(all, most_lines);
  for (Index i = 0; i < shown; ++i) {
    const auto& [in_a, in_b] = pairs[i * all / shown];
    const Spot from = spot_of(in_a, a), to = spot_of(in_b, b);
    const Colour colour = line_colours[i % line_colours.size()];
    canvas.line(from.x, from.y, shift + to.x, to.y, colour);
    canvas.ring(from.x, from.y, dot_radius, dot_radius, colour);
    canvas.ring(shift + to.x, to.y, dot_radius, dot_radius, colour);
  }
  return with_count(std::move(canvas), "matches", all,
                    shown < all ? fmt::format("an even sample of {}", shown) : "");
}

Canvas draw_links(const std::vector<std::string>& names, const std::vector<Link>& links) {
  constexpr Index most_cells = 1000, most_letters = 32, line = Canvas::letter_height + 3;
  const Index count = std::ssize(names), in_a_cell = ceil_div(count, most_cells),
              cells = ceil_div(count, in_a_cell);
  const Index side = std::clamp<Index>(most_cells / cells, 1, 24), gap = side > 4 ? 1 : 0;
  Index letters = 0;
  for (const std::string& name : names)
    letters = std::clamp<Index>(std::ssize(name), letters, most_letters);
  const Index left = (letters + 1) * Canvas::letter_width;
  Canvas canvas(left + cells * side, cells * side + line);
  const auto mark = [&](Index a, Index b, Colour colour) {
    const Range cell{0, side - gap};
    canvas.fill(cell.moved_by(left + a / in_a_cell * side), cell.moved_by(b / in_a_cell * side),
                colour);
  };
  canvas.fill({left, canvas.width()}, {0, cells * side}, {0, 0, 0});
  for (Index i = 0; i < count; ++i) mark(i, i, {70, 70, 76});
  for (Index cell = 0; cell < cells; cell += ceil_div(line, side)) {
    const std::string& name = names[cell * in_a_cell];
    canvas.print(name.substr(std::max<Index>(std::ssize(name) - letters, 0)), 0,
                 cell * side + std::max<Index>(side - Canvas::letter_height, 0) / 2, 1);
  }

  std::vector<Link> rising = links;
  std::ranges::stable_sort(rising, {}, &Link::matches);
  const Index least = rising.empty() ? 0 : rising.front().matches,
              most = rising.empty() ? 0 : rising.back().matches;
  for (const auto& [a, b, matches] : rising) {
    constexpr Colour weak{40, 70, 170};
    const double share =
        most > least ? std::log(real(matches) / real(least)) / std::log(real(most) / real(least))
                     : 1;
    Colour colour{};
    for (int i = 0; i < 3; ++i)
      colour[i] = static_cast<std::uint8_t>(std::lerp(weak[i], Canvas::marker[i], share));
    mark(a, b, colour);
    mark(b, a, colour);
  }
  return side_by_side({{fmt::format("{} pictures, {} links", count, links.size()),
                        fmt::format("blue {} matches, yellow {}", least, most), canvas}});
}

}  // namespace gpuimg
