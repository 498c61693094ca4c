#include "core/io/pictures/png_chunks.hpp"

#include <zlib.h>

namespace gpuimg {
namespace {

std::string big_endian_word(std::uint32_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16),
          static_cast<char>(value >> 8), static_cast<char>(value)};
}

}  // namespace

void require_whole_png(InputFile& file) {
  // A chunk is its length, its type, its data and a checksum.
  for (Index offset = png_header_end;;) {
    const std::string start = file.read_text(offset, 8);
    if (start.ends_with("IEND")) return;
    Index length = 0;
    for (int i = 0; i < 4; ++i) length = (length << 8) | static_cast<unsigned char>(start[i]);
    offset += length + 12;
  }
}

std::string make_png_chunk(std::string_view type, std::string_view data) {
  const std::string body = std::string(type).append(data);
  const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return big_endian_word(data.size()) + body + big_endian_word(checksum);
}

}  // namespace gpuimg
