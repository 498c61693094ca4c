#pragma once

#include "core/base/memory.hpp"
#include "core/io/tiff/band_cache.hpp"
#include "core/io/tiff/page.hpp"

namespace gpuimg {

// Reads rows of the page that a handle is on, touching only the strips or tiles that hold them.
// A band is one strip or one row of tiles.
class PageDecoder {
 public:
  PageDecoder(TiffHandle& tiff, bool apply_palette);

  bool is_plain() const { return plain_; }
  // The rows that can only be decoded together.
  Index rows_together() const { return plain_ ? 1 : block_height_; }

  // `out` is one plane, with these columns, rows and the page's channels. Bands that are needed
  // only in part go through `cache`, under the number `page`.
  void read(Range columns, Range rows, const Pixels& out, BandCache& cache, Index page);

 private:
  Range rows_of_band(Index band) const;
  std::uint32_t block_at(Index x, Index y, Index plane) const;
  void read_uncompressed(Range columns, Range rows, const Pixels& out);
  void decode_band(Index band, Range columns, const Pixels& out);
  void choose_inflater(Index rows);
  void convert_row(const std::byte* stored, Index pixels, std::byte* out) const;

  TiffHandle& tiff_;
  PageFormat format_;
  Palette palette_;
  bool tiled_;
  bool needs_conversion_;
  bool plain_;
  Index block_width_, block_height_;
  std::optional<int> fast_inflater_;  // libtiff's own choice, for deflated strips.
  HostMemory block_;
};

}  // namespace gpuimg
