#include "core/io/tiff/handle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "core/base/text.hpp"
#include "core/io/header_text.hpp"

namespace gpuimg {
namespace {

constexpr int handled = 1;  // Keeps libtiff from calling its global handlers, which print.

std::string message_of(const char* format, va_list values) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, values);
  return excerpt(text.data());
}

// Most warnings are about private tags. But the JPEG and fax codecs only warn of lost pixels.
bool tells_of_a_gap(std::string_view warning, Extent needed) {
  const std::string text = to_lower(warning);
  if (text.starts_with("improper jpeg strip/tile size")) {  // Some writers cut tiles at the edge.
    const auto size = words_of(std::string_view(text).substr(text.rfind(' ')), " x");
    return parse_number<Index>(size.front()) < needed.x ||
           parse_number<Index>(size.back()) < needed.y;
  }
  return std::ranges::any_of(
      std::array{"premature e", "bad huffman code", "instead of rst", "line length mismatch"},
      [&](const char* words) { return text.find(words) != std::string::npos; });
}

}  // namespace

TiffHandle::TiffHandle(std::shared_ptr<InputFile> file) : file_(std::move(file)) {
  const std::string start = file_->read_text(0, std::min<Index>(file_->size(), 2));
  if (start != "II" && start != "MM") throw Error("it is not a TIFF; check the extension");
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
  const auto no_write = [](void*, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto no_close = [](void*) { return 0; };
  const auto size = [](void* self) -> toff_t {
    return static_cast<TiffHandle*>(self)->file_->size();
  };
  // "m": no memory map, which would turn a file that shrinks into a crash.
  tiff_ = TIFFClientOpenExt("TIFF", "rm", this, on_read, no_write, on_seek, no_close, size, nullptr,
                            nullptr, options.get());
  check(tiff_ != nullptr);
}

void TiffHandle::move_to(std::uint64_t offset) {
  if (directory() != offset) check(TIFFSetSubDirectory(tiff_, offset) == 1);
}

tmsize_t TiffHandle::on_read(void* self, void* out, tmsize_t count) {
  auto& handle = *static_cast<TiffHandle*>(self);
  const toff_t size = handle.file_->size(), start = std::min(handle.position_, size);
  count = std::min(count, static_cast<tmsize_t>(size - start));
  try {
    handle.file_->read(static_cast<Index>(start), static_cast<std::byte*>(out), count);
  } catch (const std::exception&) {
    return 0;  // No exception may pass through C. libtiff reports the short read.
  }
  handle.position_ += count;
  return count;
}

toff_t TiffHandle::on_seek(void* self, toff_t offset, int whence) {
  auto& handle = *static_cast<TiffHandle*>(self);
  if (whence == SEEK_CUR) offset += handle.position_;
  if (whence == SEEK_END) offset += handle.file_->size();
  return handle.position_ = offset;
}

void TiffHandle::check(bool succeeded) const {
  if (succeeded) return;
  if (message_.find("JPEG data precision") != std::string::npos) {
    throw Error("this libtiff lacks 12-bit JPEG; save the file with LZW or Deflate");
  }
  throw damaged_file(fmt::format("the TIFF is damaged or truncated{}",
                                 message_.empty() ? "" : " (" + message_ + ")"));
}

void TiffHandle::decode(std::uint32_t block, Extent needed, std::byte* out, Index bytes) {
  needed_ = needed;
  data_missing_ = false;
  message_.clear();
  const auto read = TIFFIsTiled(tiff_) ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  check(read(tiff_, block, out, bytes) == bytes && !data_missing_);
}

int TiffHandle::on_error(TIFF*, void* self, const char*, const char* format, va_list values) {
  auto& handle = *static_cast<TiffHandle*>(self);
  handle.message_ = message_of(format, values);
  handle.data_missing_ = true;
  return handled;
}

int TiffHandle::on_warning(TIFF*, void* self, const char*, const char* format, va_list values) {
  auto& handle = *static_cast<TiffHandle*>(self);
  if (std::string message = message_of(format, values); tells_of_a_gap(message, handle.needed_)) {
    handle.message_ = std::move(message);
    handle.data_missing_ = true;
  }
  return handled;
}

}  // namespace gpuimg
