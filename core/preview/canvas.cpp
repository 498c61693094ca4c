#include "core/preview/canvas.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/cpu/convert_pixels.hpp"
#include "core/io/box_io.hpp"
#include "core/preview/font.hpp"

namespace gpuimg {

void Canvas::fill(Range x, Range y, Colour colour) {
  for (Index j = y.begin; j < y.end; ++j) {
    for (Index i = x.begin; i < x.end; ++i) set(i, j, colour);
  }
}

void Canvas::line(Index from_x, Index from_y, Index to_x, Index to_y, Colour colour) {
  const Index steps = std::max({std::abs(to_x - from_x), std::abs(to_y - from_y), Index{1}});
  for (Index step = 0; step <= steps; ++step) {
    const double share = static_cast<double>(step) / static_cast<double>(steps);
    set(std::lround(std::lerp(from_x, to_x, share)), std::lround(std::lerp(from_y, to_y, share)),
        colour);
  }
}

void Canvas::outline(Range x, Range y, Colour colour) {
  for (const Index row : {y.begin, y.end}) line(x.begin, row, x.end, row, colour);
  for (const Index column : {x.begin, x.end}) line(column, y.begin, column, y.end, colour);
}

void Canvas::ring(Index x, Index y, Index radius_x, Index radius_y, Colour colour) {
  for (Index j = -radius_y; j <= radius_y; ++j) {
    // How many pixels from the middle of row j on lie inside the ellipse, grown by `margin`.
    const auto inside = [&](double margin) {
      const double height = static_cast<double>(j) / (static_cast<double>(radius_y) + margin);
      return static_cast<Index>(std::ceil((static_cast<double>(radius_x) + margin) *
                                          std::sqrt(std::max(0.0, 1 - height * height))));
    };
    const Index inner = inside(-0.5), outer = inside(0.5);
    fill({x + inner, x + outer}, {y + j, y + j + 1}, colour);
    fill({x - outer + 1, x - inner + 1}, {y + j, y + j + 1}, colour);
  }
}

void Canvas::paste(const Canvas& other, Index left, Index top) {
  for (Index y = 0; y < other.height_; ++y) {
    for (Index x = 0; x < other.width_; ++x) {
      set(left + x, top + y, other.pixels_[y * other.width_ + x]);
    }
  }
}

void Canvas::print(std::string_view text, Index left, Index top, Index scale, Colour colour) {
  for (const unsigned char letter : text) {
    const auto* const glyph = std::find_if(glyphs.begin(), glyphs.end(), [&](const Glyph& g) {
      return g.letter == std::toupper(letter);
    });
    for (Index i = 0; glyph != glyphs.end() && i < std::ssize(glyph->dots); ++i) {
      const Index x = left + i % letter_width * scale, y = top + i / letter_width * scale;
      if (glyph->dots[i] == '#') fill({x, x + scale}, {y, y + scale}, colour);
    }
    left += letter_width * scale;
  }
}

void Canvas::write(const std::filesystem::path& path, StagedFiles& files) {
  const ImageInfo image{.extent = {width_, height_, 1},
                        .channels = 3,
                        .type = nearest_writable_type(path, PixelType::u8),
                        .colour = ColourModel::rgb};
  const auto writer = create_writer(path, image, {}, files, [](const std::string&) {});
  const Pixels drawn = Pixels::dense(reinterpret_cast<std::byte*>(pixels_.data()), PixelType::u8,
                                     ChannelLayout::interleaved, image.extent, 3);
  MemoryPool pool(0);
  const PixelBuffer stored(pool, image.type, writer->layout(), image.extent, 3);
  for (Index channel = 0; channel < 3; ++channel) {
    convert_channel(drawn, channel, stored.pixels, channel);
  }
  writer->write(Box::whole(image.extent), stored.pixels);
  writer->finish();
}

}  // namespace gpuimg
