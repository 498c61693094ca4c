#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "core/image/extent.hpp"
#include "core/io/files/staged_files.hpp"

namespace gpuimg {

using Colour = std::array<std::uint8_t, 3>;

// An 8-bit colour picture for a person. Drawing beyond its edges is ignored.
class Canvas {
 public:
  static constexpr Colour background{24, 24, 28}, ink{230, 230, 230};
  static constexpr Colour marker{255, 200, 60}, not_a_number{255, 0, 255};
  static constexpr Index letter_width = 6, letter_height = 7;  // At scale 1.

  Canvas(Index width, Index height)
      : width_(width), height_(height), pixels_(width * height, background) {}

  Index width() const { return width_; }
  Index height() const { return height_; }

  void set(Index x, Index y, Colour colour) {
    if (x >= 0 && x < width_ && y >= 0 && y < height_) pixels_[y * width_ + x] = colour;
  }
  void fill(Range x, Range y, Colour colour);
  void outline(Range x, Range y, Colour colour);  // Through both ends of each range.
  void line(Index from_x, Index from_y, Index to_x, Index to_y, Colour colour);
  void ring(Index x, Index y, Index radius_x, Index radius_y, Colour colour);
  void paste(const Canvas& other, Index left, Index top);
  void print(std::string_view text, Index left, Index top, Index scale, Colour colour = ink);

  void write(const std::filesystem::path& path, StagedFiles& files);

 private:
  Index width_, height_;
  std::vector<Colour> pixels_;
};

}  // namespace gpuimg
