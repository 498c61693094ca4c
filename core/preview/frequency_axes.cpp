#include "core/preview/frequency_axes.hpp"

#include <cmath>
#include <string>

namespace gpuimg {
namespace {

// The first of 1, 2, 5, 10, … that puts numbers far enough apart.
Index label_step(double scale) {
  constexpr double least_pixels = 44;
  for (Index decade = 1;; decade *= 10) {
    for (const Index step : {decade, 2 * decade, 5 * decade}) {
      if (static_cast<double>(step) * scale >= least_pixels) return step;
    }
  }
}

Index pixel_of(Index sample, double scale) {
  return static_cast<Index>(std::floor((static_cast<double>(sample) + 0.5) * scale));
}

// Calls mark(pixel, frequency, is_labelled) for each tick of an axis of `length` samples.
template <class Mark>
void for_each_tick(Index length, double scale, Mark mark) {
  const Index step = label_step(scale);
  const Index minor = step % 5 == 0 ? step / 5 : 1;
  for (Index k = -(length / 2 / minor) * minor; k < length - length / 2; k += minor) {
    mark(pixel_of(k + length / 2, scale), k, k % step == 0);
  }
}

}  // namespace

Canvas with_frequency_axes(const Canvas& picture, Extent extent, double scale,
                           const std::vector<Offset>& spikes) {
  constexpr Index tick = 6, letter = Canvas::letter_width;
  const Index left = tick + 2 + letter * std::ssize(std::to_string(-extent.y / 2 - 1));
  const Index bottom = picture.height();
  Canvas canvas(left + picture.width() + 2 * letter, bottom + tick + 3 + Canvas::letter_height);
  canvas.paste(picture, left, 0);
  for_each_tick(extent.x, scale, [&](Index x, Index kx, bool labelled) {
    canvas.fill({left + x, left + x + 1}, {bottom, bottom + (labelled ? tick : tick / 2)},
                Canvas::ink);
    if (!labelled) return;
    const std::string label = std::to_string(kx);
    canvas.print(label, left + x - std::ssize(label) * letter / 2, bottom + tick + 2, 1);
    // Dots where the numbered lines cross lead the eye, and hide next to nothing.
    for_each_tick(extent.y, scale, [&](Index y, Index ky, bool crosses) {
      if (crosses && (kx != 0 || ky != 0)) canvas.set(left + x, y, Canvas::marker);
    });
  });
  for_each_tick(extent.y, scale, [&](Index y, Index ky, bool labelled) {
    canvas.fill({left - (labelled ? tick : tick / 2), left}, {y, y + 1}, Canvas::ink);
    const std::string label = labelled ? std::to_string(ky) : "";
    canvas.print(label, left - tick - 1 - std::ssize(label) * letter, std::max<Index>(y - 3, 0), 1);
  });
  for (const Offset& spike : spikes) {
    const Index x = left + pixel_of(spike.x, scale), y = pixel_of(spike.y, scale);
    const auto radius = static_cast<Index>(5 + scale);
    const std::string label =
        std::to_string(spike.x - extent.x / 2) + "," + std::to_string(spike.y - extent.y / 2);
    const Index width = std::ssize(label) * letter;
    const Index from =
        x + radius + 3 + width < canvas.width() ? x + radius + 3 : x - radius - 2 - width;
    canvas.ring(x, y, radius, radius, Canvas::marker);
    canvas.print(label, from, std::max<Index>(y - 3, 0), 1, Canvas::marker);
  }
  return canvas;
}

}  // namespace gpuimg
