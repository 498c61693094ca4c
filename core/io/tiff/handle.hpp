#pragma once

#include <tiffio.h>

#include <optional>
#include <string>

namespace gpuimg {

// An open TIFF whose messages are kept for exceptions instead of being printed.
class TiffHandle {
 public:
  // `mode` is libtiff's. The descriptor stays the caller's.
  TiffHandle(int descriptor, const char* mode);
  TiffHandle(const TiffHandle&) = delete;
  TiffHandle& operator=(const TiffHandle&) = delete;
  ~TiffHandle() { close(); }

  TIFF* get() const { return tiff_; }
  void close();

  // Throws Error, with libtiff's reason, if a call did not succeed.
  void check(bool succeeded) const;
  // Call before decoding, so that check() also fails for data that a codec patched up.
  void expect_whole_data();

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
  static int on_error(TIFF*, void* self, const char* source, const char* format, va_list values);
  static int on_warning(TIFF*, void* self, const char* source, const char* format, va_list values);

  TIFF* tiff_ = nullptr;
  bool writing_;
  bool data_missing_ = false;
  std::string message_;
  int error_number_ = 0;
};

}  // namespace gpuimg
