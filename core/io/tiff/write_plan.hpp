#pragma once

#include "core/io/format.hpp"
#include "core/io/tiff/directory.hpp"

namespace gpuimg {

// How an image is cut into pages and strips. Pages go by channel, then z, then frame.
struct PageGrid {
  PageGrid(const ImageInfo& info, bool compress);

  Index samples;        // A colour model's channels share a page.
  Index channel_pages;  // Other channels have a page each.
  Index pages;
  Index height, row_bytes;
  Index strip_rows, strips;  // Of one page.

  Range rows_of(Index strip) const {
    return {strip * strip_rows, std::min((strip + 1) * strip_rows, height)};
  }
};

// The directories, still without the places of their strips.
struct WritePlan {
  PageGrid grid;
  Directory first, later;
};

// Chooses between a plain TIFF, ImageJ's form and OME, and warns of what the choice cannot keep.
WritePlan plan_tiff(const WriteRequest& request);

}  // namespace gpuimg
