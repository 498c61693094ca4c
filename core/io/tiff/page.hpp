#pragma once

#include <array>
#include <vector>

#include "core/image/image_info.hpp"
#include "core/io/tiff/handle.hpp"

namespace gpuimg {

// What pages must share to be planes of one image.
struct PageFormat {
  Index width = 0, height = 0;
  Index samples = 1;
  int bits = 1;
  int sample_format = SAMPLEFORMAT_UINT;
  int photometric = PHOTOMETRIC_MINISBLACK;
  bool planar = false;

  bool operator==(const PageFormat&) const = default;
  // Samples that lie side by side for each pixel.
  Index step() const { return planar ? 1 : samples; }
  // Stored rows are padded to whole bytes.
  Index stored_row_bytes(Index pixels) const { return ceil_div(pixels * step() * bits, 8); }
  Index stored_page_bytes() const { return stored_row_bytes(width) * height * (samples / step()); }
  // The smallest type that holds a sample. Throws Error if there is none.
  PixelType type() const;
};

using Palette = std::vector<std::array<std::uint8_t, 3>>;

// These describe the page that `tiff` is on.
PageFormat page_format(const TiffHandle& tiff);
// Empty unless the values are indices of colours.
Palette colour_palette(const TiffHandle& tiff);
// The page as a picture. Throws Error for one that cannot be decoded.
ImageInfo page_info(const TiffHandle& tiff);
std::string_view page_description(const TiffHandle& tiff);
// Whether the page has strips that hold its values just as memory does, but for the byte order.
bool is_stored_plainly(const TiffHandle& tiff);
// Where the values begin, if they are stored plainly and in one piece.
std::optional<Index> contiguous_offset(const TiffHandle& tiff);

}  // namespace gpuimg
