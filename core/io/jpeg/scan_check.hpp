#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/image/extent.hpp"

namespace gpuimg::jpeg {

// As a DHT segment has it.
struct HuffmanTable {
  std::vector<std::uint8_t> counts;  // Of the codes with 1 to 16 bits.
  std::vector<std::uint8_t> symbols;
};

// The one scan of a sequential, Huffman-coded, grey or YCbCr picture.
struct PlainScan {
  struct Component {
    HuffmanTable dc, ac;
    int blocks = 1;  // In each unit.
  };
  std::vector<Component> components;
  Index start = 0;  // Of the coded data in the file.
  Index units = 0;
  Index restart_interval = 0;  // In units; 0 for none.
};

// The offset after EOI, if the codes make exactly the scan's blocks. A GPU's decoder takes damaged
// data without a word, and this notices what libjpeg would in a fifth of its time.
std::optional<std::size_t> end_of_sound_scan(std::string_view file, const PlainScan& scan);

}  // namespace gpuimg::jpeg
