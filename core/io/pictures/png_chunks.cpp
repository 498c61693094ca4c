#include "core/io/pictures/png_chunks.hpp"

#include <zlib.h>

#include "core/io/integer_bytes.hpp"

namespace gpuimg {

void require_whole_png(InputFile& file) {
  // A chunk is its length, its type, its data and a checksum.
  for (Index offset = png_header_end;;) {
    const std::string start = file.read_text(offset, 8);
    if (start.ends_with("IEND")) return;
    offset += static_cast<Index>(from_big_endian(start.substr(0, 4))) + 12;
  }
}

std::string make_png_chunk(std::string_view type, std::string_view data) {
  const std::string body = std::string(type).append(data);
  const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return to_big_endian(data.size(), 4) + body + to_big_endian(checksum, 4);
}

}  // namespace gpuimg
