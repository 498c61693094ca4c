#pragma once

#include <utility>

#include "core/io/bytes.hpp"

namespace gpuimg {

// Values that were decoded beforehand, from text or from single bits.
class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(std::string bytes) : bytes_(std::move(bytes)) {}

  void read(Index offset, std::byte* out, Index count) override {
    bytes_.copy(reinterpret_cast<char*>(out), count, offset);
  }

 private:
  std::string bytes_;
};

}  // namespace gpuimg
