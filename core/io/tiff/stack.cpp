#include "core/io/tiff/stack.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/io/header_text.hpp"
#include "core/io/limits.hpp"
#include "core/io/tiff/directory.hpp"

namespace gpuimg {
namespace {

bool is_copy_or_mask(const TiffHandle& tiff) {
  const std::uint32_t flags = tiff.find<std::uint32_t>(TIFFTAG_SUBFILETYPE).value_or(0);
  return (flags & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
}

void require_page_data(const TiffHandle& tiff, const PageFormat& format, const InputFile& file) {
  TIFF* page = tiff.get();
  if (tiff.find<std::uint16_t>(TIFFTAG_COMPRESSION).value_or(COMPRESSION_NONE) ==
      COMPRESSION_NONE) {
    check_limits({.extent = {format.width, format.height}, .channels = format.samples});
    // No type is wider than 64 bits, and the size of such a page could overflow.
    if (format.bits <= 64) file.require(0, format.stored_page_bytes());
  }
  const std::uint32_t blocks =
      TIFFIsTiled(page) ? TIFFNumberOfTiles(page) : TIFFNumberOfStrips(page);
  for (std::uint32_t block = 0; block < blocks; ++block) {
    const auto offset = static_cast<Index>(TIFFGetStrileOffset(page, block));
    const auto bytes = static_cast<Index>(TIFFGetStrileByteCount(page, block));
    if (offset == 0 || bytes == 0) throw damaged_file("a strip or tile of the TIFF is missing");
    file.require(offset, bytes);
  }
}

}  // namespace

std::vector<Page> scan_pages(TiffHandle& tiff) {
  require_whole_tags(tiff);
  std::vector<Page> pages;
  for (;;) {
    const Page& page =
        pages.emplace_back(Page{tiff.directory(), page_format(tiff), is_copy_or_mask(tiff)});
    if (!page.is_copy || pages.size() == 1) require_page_data(tiff, page.format, tiff.file());
    if (TIFFLastDirectory(tiff.get())) break;
    if (std::ssize(pages) == max_pages) throw too_many_pages();
    tiff.check(TIFFReadDirectory(tiff.get()) == 1);
  }
  require_whole_directory(tiff);
  return pages;
}

Error too_many_pages() { return Error{"it is over the limit of a million pages; split the file"}; }

void require_series(const ReadOptions& options, Index count) {
  const Index number = options.series.value_or(0);
  if (number >= 0 && number < count) return;
  throw Error(
      fmt::format("--series is {}, but the file has {} image(s), counted from 0; give at most {}",
                  number, count, count - 1));
}

std::optional<double> described_number(std::string_view key, std::string_view text,
                                       const Warn& warn) {
  const auto value = parse_number<double>(trim(text));
  if (!value && !trim(text).empty()) {
    warn(fmt::format("left out {}={} of its description, which is no number{}", key, excerpt(text),
                     text.find(',') == text.npos ? "" : " (it has a comma)"));
  }
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::vector<PageAxis> page_axes(std::string_view order, Index channels, Index slices,
                                Index frames) {
  std::vector<PageAxis> axes;
  for (const char letter : order) {
    axes.push_back(letter == 'z'   ? PageAxis{Axis::z, slices}
                   : letter == 't' ? PageAxis{Axis::frame, frames}
                                   : PageAxis{Axis::channel, channels});
  }
  return axes;
}

void TiffStack::take_picture(const TiffHandle& tiff) {
  format = page_format(tiff);
  info = page_info(tiff);
  channels_in_page = info.channels;
}

void TiffStack::arrange(const std::vector<PageAxis>& axes) {
  Index step = 1, channel_pages = 1;
  info.extent.z = info.frames = 1;
  for (const auto& [axis, size] : axes) {
    (axis == Axis::z ? z_step : axis == Axis::frame ? frame_step : channel_step) = step;
    (axis == Axis::z ? info.extent.z : axis == Axis::frame ? info.frames : channel_pages) = size;
    step *= size;
  }
  if (channel_pages > 1) {  // A channel's palette only says how to show it.
    channels_in_page = format.samples;
    info.channels = channel_pages * format.samples;
    info.type = format.type();
    info.colour = ColourModel::none;
  }
  check_limits(info);
}

void TiffStack::require_planes(const TiffHandle& tiff, Index count, std::string_view counted_by) {
  Index held = std::ssize(pages);
  const auto offset = held == 1 && count > 1 && channels_in_page == format.samples
                          ? contiguous_offset(tiff)
                          : std::nullopt;
  if (offset) {
    const auto directory = static_cast<Index>(tiff.directory());
    const Index end = directory > *offset ? directory : tiff.file().size();
    held = std::max<Index>((end - *offset) / format.stored_page_bytes(), 1);
    planes_offset = offset;
  }
  if (held < count) {
    throw damaged_file(fmt::format("the {} description counts {} planes, but the file has {}",
                                   counted_by, count, held));
  }
}

TiffStack plain_stack(TiffHandle& tiff, const std::vector<Page>& pages, const Warn& warn) {
  auto first = std::ranges::find(pages, false, &Page::is_copy);
  if (first == pages.end()) first = pages.begin();  // A reduced copy that was saved on its own.
  tiff.move_to(first->directory);
  TiffStack stack;
  stack.take_picture(tiff);
  Index unlike_first = 0;
  for (const Page& page : pages) {
    if (page.is_copy && &page != &*first) continue;
    if (page.format == stack.format) {
      stack.pages.push_back({0, page.directory});
    } else {
      ++unlike_first;
    }
  }
  if (unlike_first > 0) {
    warn(fmt::format("left out {} page(s) of another size or type than the first ({})",
                     unlike_first, to_string(stack.info.extent)));
  }
  stack.arrange({{Axis::z, std::ssize(stack.pages)}});
  return stack;
}

}  // namespace gpuimg
