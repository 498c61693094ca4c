#pragma once

#include <array>

#include "core/image/coded_jpeg.hpp"
#include "core/io/files/file.hpp"
#include "core/io/jpeg/error_trap.hpp"
#include "core/io/jpeg/segments.hpp"

namespace gpuimg::jpeg {

// One pass of libjpeg over a file, from the top down. After an Error it is of no more use.
class Decoder {
 public:
  explicit Decoder(InputFile& file);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  // False for colours other than grey, YCbCr or RGB. Throws for a coding that we do not read.
  bool read_header();

  // These describe the header, until the first read().
  const jpeg_decompress_struct& header() const { return state_; }
  std::vector<Segment> metadata_segments() const;
  std::optional<CodedJpeg> plain_scan() const;  // Without the file's bytes.

  Index next_row() const { return state_.output_scanline; }
  // `rows` start at next_row() or below it.
  void read(Range rows, std::byte* out);

 private:
  static Decoder& owner(void* client_data) { return *static_cast<Decoder*>(client_data); }
  Index position() const { return buffer_end_ - static_cast<Index>(source_.bytes_in_buffer); }
  void fill_buffer();
  void skip(Index count);
  Index count_padding();
  bool is_harmless_warning();

  InputFile& file_;
  ErrorTrap trap_;
  jpeg_source_mgr source_{};
  jpeg_decompress_struct state_{};
  bool started_ = false, has_stray_bytes_ = false;
  Index buffer_end_ = 0, padding_counted_to_ = 0;  // In the file.
  std::array<JOCTET, 1 << 16> buffer_;
};

}  // namespace gpuimg::jpeg
