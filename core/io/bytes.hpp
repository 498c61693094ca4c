#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/image/extent.hpp"

namespace gpuimg {

// Bytes by position: a file, or what a decoder makes of one.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  // Gives all `count` bytes, or throws Error.
  virtual void read(Index offset, std::byte* out, Index count) = 0;

  std::string read_text(Index offset, Index count) {
    std::string text(count, '\0');
    read(offset, reinterpret_cast<std::byte*>(text.data()), count);
    return text;
  }
};

class ByteSink {
 public:
  virtual ~ByteSink() = default;
  // Takes all `count` bytes, or throws Error.
  virtual void write(Index offset, const std::byte* data, Index count) = 0;
  // Some file systems report a full disk only here.
  virtual void close() = 0;

  void write_text(Index offset, std::string_view text) {
    write(offset, reinterpret_cast<const std::byte*>(text.data()), std::ssize(text));
  }
};

}  // namespace gpuimg
