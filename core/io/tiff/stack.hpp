#pragma once

#include <vector>

#include "core/io/file.hpp"
#include "core/io/tiff/page.hpp"

namespace gpuimg {

// How the pages of a file make up an image.
struct TiffStack {
  ImageInfo info;
  Index channels_in_page = 1;
  std::vector<std::uint64_t> directories;              // Each page's offset in the file.
  Index channel_step = 0, z_step = 1, frame_step = 0;  // In pages.

  std::uint64_t directory_of(Index channel, Index z, Index frame) const {
    return directories.at(channel / channels_in_page * channel_step + z * z_step +
                          frame * frame_step);
  }
};

// Visits every page once, and checks that its data lie in the file. Pages like the first are z.
TiffStack scan_pages(TiffHandle& tiff, InputFile& file, const Warn& warn);

}  // namespace gpuimg
