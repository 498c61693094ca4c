#pragma once

#include <vector>

#include "core/io/raw_array.hpp"
#include "core/io/tiff/page.hpp"

namespace gpuimg {

struct Page {
  std::uint64_t directory = 0;  // Its offset in the file.
  PageFormat format;
  bool is_copy = false;  // Flagged as a reduced copy or a mask.
};

// Visits every page once, from the first on, and checks that its data lie in the file.
std::vector<Page> scan_pages(TiffHandle& tiff);
Error too_many_pages();
// Throws if the image that `options` ask for is not among `count`.
void require_series(const ReadOptions& options, Index count);

// A measure in a description, if it is finite. Text that is not wholly a number gets a warning.
std::optional<double> described_number(std::string_view key, std::string_view text,
                                       const Warn& warn);

struct PageAddress {
  Index file = 0;  // 0 is the file that was opened; TiffStack::other_files follow.
  std::uint64_t directory = 0;

  bool operator==(const PageAddress&) const = default;
};

struct PageAxis {
  Axis axis;  // z, channel or frame.
  Index size;
};

// From the letters c, z and t, in any order.
std::vector<PageAxis> page_axes(std::string_view order, Index channels, Index slices, Index frames);

// How pages make up an image.
struct TiffStack {
  ImageInfo info;
  PageFormat format;
  Index channels_in_page = 1;
  std::vector<std::filesystem::path> other_files;
  std::vector<PageAddress> pages;      // A channel that is not wanted may have empty addresses.
  std::optional<Index> planes_offset;  // Set where one directory stands for all planes.
  Index channel_step = 0, z_step = 1, frame_step = 0;  // In pages.

  Index page_of(Index channel, Index z, Index frame) const {
    return channel / channels_in_page * channel_step + z * z_step + frame * frame_step;
  }
  // The first of the channels that a page holds.
  Index channel_of(Index page) const {
    return info.channels == channels_in_page
               ? 0
               : page / channel_step % (info.channels / channels_in_page) * channels_in_page;
  }
  // Takes size, type and tags from the page that `tiff` is on.
  void take_picture(const TiffHandle& tiff);
  // Says what the pages are, the fastest axis first.
  void arrange(const std::vector<PageAxis>& axes);
  // Throws unless there are `count` pages, or as many planes behind the only one.
  void require_planes(const TiffHandle& tiff, Index count, std::string_view counted_by);
};

// Pages like the first are z. Leaves `tiff` on the first.
TiffStack plain_stack(TiffHandle& tiff, const std::vector<Page>& pages, const Warn& warn);

}  // namespace gpuimg
