#include "core/io/tiff/stack.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/io/limits.hpp"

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
    const Index planes = format.samples / format.step();
    file.require(0, format.stored_row_bytes(format.width) * format.height * planes);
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

// libtiff takes a directory whose link to the next is cut off for the last one.
void require_whole_directory(const TiffHandle& tiff, InputFile& file) {
  const bool big = TIFFIsBigTIFF(tiff.get()) != 0;
  const Index count_bytes = big ? 8 : 2, entry_bytes = big ? 20 : 12, link_bytes = big ? 8 : 4;
  const auto offset = static_cast<Index>(TIFFCurrentDirOffset(tiff.get()));
  std::string count = file.read_text(offset, count_bytes);
  if (!TIFFIsBigEndian(tiff.get())) std::ranges::reverse(count);
  Index entries = 0;
  for (const char byte : count) entries = (entries << 8) | static_cast<unsigned char>(byte);
  file.require(offset, count_bytes + entries * entry_bytes + link_bytes);
}

bool may_describe_more_axes(std::string_view description) {
  const auto has = [&](std::string_view text) {
    return description.find(text) != std::string_view::npos;
  };
  return has("<OME") || (has("ImageJ=") && (has("\nchannels=") || has("\nframes=")));
}

}  // namespace

TiffStack scan_pages(TiffHandle& tiff, InputFile& file, const Warn& warn) {
  TiffStack stack;
  PageFormat first;
  Index unlike_first = 0;
  const auto take_page = [&] {
    const PageFormat format = page_format(tiff);
    if (stack.directories.empty()) {
      first = format;
      stack.info = page_info(tiff);
      if (may_describe_more_axes(page_description(tiff))) {
        warn("its ImageJ or OME description is not used, so every page is read as a z plane");
      }
    }
    if (format != first) {
      ++unlike_first;
      return;
    }
    require_page_data(tiff, format, file);
    stack.directories.push_back(TIFFCurrentDirOffset(tiff.get()));
  };

  const std::uint64_t first_directory = TIFFCurrentDirOffset(tiff.get());
  for (Index pages = 1;; ++pages) {
    if (!is_copy_or_mask(tiff)) take_page();
    if (TIFFLastDirectory(tiff.get())) break;
    if (pages == max_pages) throw Error("it is over the limit of a million pages; split the file");
    tiff.check(TIFFReadDirectory(tiff.get()) == 1);
  }
  require_whole_directory(tiff, file);
  if (stack.directories.empty()) {  // A reduced copy that was saved on its own.
    tiff.check(TIFFSetSubDirectory(tiff.get(), first_directory) == 1);
    take_page();
  }
  if (unlike_first > 0) {
    warn(fmt::format("left out {} page(s) of another size or type than the first ({})",
                     unlike_first, to_string(stack.info.extent)));
  }
  stack.channels_in_page = stack.info.channels;
  stack.info.extent.z = std::ssize(stack.directories);
  check_limits(stack.info);
  return stack;
}

}  // namespace gpuimg
