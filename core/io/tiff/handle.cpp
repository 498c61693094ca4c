#include "core/io/tiff/handle.hpp"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <memory>
#include <utility>

#include "core/io/file.hpp"
#include "core/io/header_text.hpp"

namespace gpuimg {
namespace {

constexpr int handled = 1;  // Keeps libtiff from calling its global handlers, which print.

}  // namespace

TiffHandle::TiffHandle(int descriptor, const char* mode) : writing_(mode[0] == 'w') {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
  tiff_ = TIFFFdOpenExt(descriptor, "TIFF", mode, options.get());
  check(tiff_ != nullptr);
}

void TiffHandle::close() {
  if (tiff_) TIFFCleanup(std::exchange(tiff_, nullptr));
}

void TiffHandle::check(bool succeeded) const {
  if (succeeded && !data_missing_) return;
  if (writing_) throw write_failure(error_number_ != 0 ? error_number_ : EIO);
  throw damaged_file(fmt::format("the TIFF is damaged or truncated{}",
                                 message_.empty() ? "" : " (" + message_ + ")"));
}

void TiffHandle::expect_whole_data() {
  data_missing_ = false;
  message_.clear();
}

int TiffHandle::on_error(TIFF*, void* self, const char*, const char* format, va_list values) {
  auto& handle = *static_cast<TiffHandle*>(self);
  handle.error_number_ = errno;
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, values);
  handle.message_ = header_text::excerpt(text.data());
  return handled;
}

// Most warnings are about private tags. But libjpeg only warns when it fills a gap with grey.
int TiffHandle::on_warning(TIFF* tiff, void* self, const char* source, const char* format,
                           va_list values) {
  if (!source || std::string_view(source) != "JPEGLib") return handled;
  on_error(tiff, self, source, format, values);
  auto& handle = *static_cast<TiffHandle*>(self);
  if (header_text::lower_case(handle.message_).find("premature end") != std::string::npos) {
    handle.data_missing_ = true;
  }
  return handled;
}

}  // namespace gpuimg
