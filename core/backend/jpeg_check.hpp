#pragma once

#include <optional>

#include "core/backend/backend.hpp"
#include "core/backend/huffman_walk.hpp"
#include "core/image/coded_jpeg.hpp"

namespace gpuimg {

// A GPU's decoder takes damaged data without a word. This notices what libjpeg would.
class JpegCheck {
 public:
  using Launch = std::function<void(const HuffmanWalk&, Index pieces)>;

  JpegCheck(Backend& backend, Launch launch) : backend_(backend), launch_(std::move(launch)) {}

  // The file up to its EOI, if the codes make exactly the picture's blocks; else empty.
  std::string_view sound_part(const CodedJpeg& jpeg);

 private:
  std::string_view unstuff(const CodedJpeg& jpeg);
  bool walk(const CodedJpeg& jpeg);

  Backend& backend_;
  Launch launch_;
  std::vector<std::uint8_t> data_;
  std::vector<HuffmanWalk::Piece> pieces_;
};

}  // namespace gpuimg
