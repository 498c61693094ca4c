#pragma once

#include <optional>
#include <string>

#include "core/image/extent.hpp"

namespace gpuimg::jpeg {

struct Resolution {
  double x = 1, y = 1;
  int unit = 0;  // As in JFIF: 0 for none, 1 for inches, 2 for centimetres.
};

// An EXIF block, from its TIFF header on. It is edited in place, because a MakerNote holds offsets
// that only its maker knows of. Whatever points outside the block counts as absent.
class Exif {
 public:
  explicit Exif(std::string bytes) : bytes_(std::move(bytes)) {}
  static Exif with_orientation(int orientation);

  bool is_valid() const { return main_directory() != 0; }
  const std::string& bytes() const { return bytes_; }
  std::optional<int> orientation() const;
  std::optional<Resolution> resolution() const;

  // These change only entries that are there.
  void set_orientation(int orientation);
  // Also what gives the focal length in pixels, of which each now covers `shrunk_by` earlier ones.
  void set_size(Extent extent, double shrunk_by);

  void remove_thumbnail();

 private:
  // Directories and entries are named by their offsets, with 0 for none.
  Index main_directory() const;
  Index find(Index directory, int tag) const;
  Index integer(Index entry, Index index = 0) const;
  double rational(Index entry) const;
  void set_integer(Index entry, Index value);
  void divide_rational(Index entry, double divisor);
  void clear(Index offset, Index count);

  bool holds(Index offset, Index count) const { return offset + count <= std::ssize(bytes_); }
  Index get(Index offset, int width) const;  // 0 outside the block.
  void put(Index offset, int width, Index value);

  std::string bytes_;
};

}  // namespace gpuimg::jpeg
