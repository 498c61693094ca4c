#pragma once

#include <array>

#include "core/io/files/file.hpp"
#include "core/io/jpeg/error_trap.hpp"
#include "core/io/jpeg/segments.hpp"

namespace gpuimg::jpeg {

// libjpeg, writing baseline grey or 4:2:0 YCbCr row by row.
class Encoder {
 public:
  explicit Encoder(OutputFile& file);
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder();

  void start(Extent extent, Index channels, int quality, const std::vector<Segment>& metadata);
  void write(const std::byte* rows, Index count);
  void finish();

 private:
  void flush(std::size_t count);

  OutputFile& file_;
  ErrorTrap trap_;
  jpeg_destination_mgr destination_{};
  jpeg_compress_struct state_{};
  std::array<JOCTET, 1 << 18> buffer_;
};

}  // namespace gpuimg::jpeg
