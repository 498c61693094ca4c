#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/image/extent.hpp"

namespace gpuimg {

// A sequential, Huffman-coded, 8-bit grey or YCbCr JPEG with one scan. Only its header is checked.
struct CodedJpeg {
  struct Table {                       // As a DHT segment has it.
    std::vector<std::uint8_t> counts;  // Of the codes with 1 to 16 bits.
    std::vector<std::uint8_t> symbols;
  };
  struct Component {
    Table dc, ac;
    int blocks = 1;  // In each unit.
  };

  std::string_view file;
  std::vector<Component> components;
  Index start = 0;  // Of the coded data in the file.
  Index units = 0;
  Index restart_interval = 0;  // In units; 0 for none.
};

}  // namespace gpuimg
