#pragma once

#include <tiffio.h>

#include <memory>
#include <optional>
#include <string>

#include "core/io/files/file.hpp"

namespace gpuimg {

// A TIFF open for reading, whose messages are kept for exceptions instead of being printed. Each
// handle has its own position, so threads may share a file if they do not share a handle.
class TiffHandle {
 public:
  explicit TiffHandle(std::shared_ptr<InputFile> file);
  TiffHandle(const TiffHandle&) = delete;
  TiffHandle& operator=(const TiffHandle&) = delete;
  ~TiffHandle() { TIFFCleanup(tiff_); }

  TIFF* get() const { return tiff_; }
  InputFile& file() const { return *file_; }
  std::uint64_t directory() const { return TIFFCurrentDirOffset(tiff_); }
  // By offset, since going to a page by its number walks the file from the start.
  void move_to(std::uint64_t offset);

  // Throws Error, with libtiff's reason, if a call did not succeed.
  void check(bool succeeded) const;
  // A strip or tile, of which the image uses `needed` pixels. Fails too where a codec makes up
  // values, or leaves some out, and calls that success.
  void decode(std::uint32_t block, Extent needed, std::byte* out, Index bytes);

  // `Value` must be the very type that libtiff uses for the tag.
  template <class Value>
  std::optional<Value> find(std::uint32_t tag) const {
    Value value{};
    return TIFFGetField(tiff_, tag, &value) == 1 ? std::optional(value) : std::nullopt;
  }

  template <class... Values>
  void set(std::uint32_t tag, Values... values) {
    check(TIFFSetField(tiff_, tag, values...) == 1);
  }

 private:
  static tmsize_t on_read(void* self, void* out, tmsize_t count);
  static toff_t on_seek(void* self, toff_t offset, int whence);
  static int on_error(TIFF*, void* self, const char* source, const char* format, va_list values);
  static int on_warning(TIFF*, void* self, const char* source, const char* format, va_list values);

  std::shared_ptr<InputFile> file_;
  toff_t position_ = 0;
  TIFF* tiff_ = nullptr;
  Extent needed_;
  bool data_missing_ = false;  // Since the start of the last decode().
  std::string message_;
};

}  // namespace gpuimg
