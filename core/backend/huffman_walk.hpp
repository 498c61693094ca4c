#pragma once

#include <array>
#include <cstdint>

#include "core/image/extent.hpp"

namespace gpuimg {

// Steps through a JPEG's codes without decoding them, a piece of the data on each thread. A piece
// starts from a guess. Huffman codes soon fall into step (Klein and Wiseman 2003), so after a few
// rounds each piece has been walked from where the one before it really ends.
struct HuffmanWalk {
  static constexpr int block_size = 64, end_of_block = 128, no_code = 65;

  struct Code {
    std::uint32_t end = ~0U;         // Of the 16-bit numbers that start with it.
    std::uint8_t bits = 1;           // With those of its value.
    std::uint8_t advance = no_code;  // In coefficients.
  };
  using Table = std::array<Code, 256>;

  struct alignas(8) Place {
    std::uint32_t bit = 0;
    std::uint16_t block = 0, coefficient = 0;
    constexpr bool operator==(const Place&) const = default;
  };
  struct Piece {
    std::uint32_t begin = 0, end = 0, interval_end = 0;  // In bits.
    std::int16_t units = 0;                              // That end in it.
    bool is_first = false, is_damaged = false;
    Place entry{~0U};
  };

  const std::uint8_t* data;  // Unstuffed, with a few bytes to spare.
  const Table* tables;       // DC and AC for each block of a unit.
  int blocks;
  Piece* pieces;
  const Place* exits;  // Of the round before.
  Place* new_exits;

  constexpr void operator()(Index i) const {
    Piece piece = pieces[i];
    Place at = piece.is_first ? Place{piece.begin} : exits[i - 1];
    new_exits[i] = exits[i];
    if (at == piece.entry) return;
    piece = {piece.begin, piece.end, piece.interval_end, 0, piece.is_first, false, at};
    while (at.bit < piece.end) {
      const std::uint8_t* bytes = data + at.bit / 8;
      const std::uint32_t next =
          (bytes[0] << 16 | bytes[1] << 8 | bytes[2]) >> (8 - at.bit % 8) & 0xFFFF;
      if (is_padding(at, piece.interval_end, next)) break;
      const Code code = find(tables[2 * at.block + (at.coefficient > 0 ? 1 : 0)], next);
      at.bit += code.bits;
      at.coefficient += code.advance;
      if (at.coefficient < block_size) continue;
      piece.is_damaged |= at.coefficient > block_size && at.coefficient < end_of_block + 1;
      at.coefficient = 0;
      if (++at.block < blocks) continue;
      at.block = 0;
      ++piece.units;
    }
    pieces[i] = piece;
    new_exits[i] = at;
  }

 private:
  // Ones fill the last byte, and no code is all ones.
  static constexpr bool is_padding(Place at, std::uint32_t end, std::uint32_t next) {
    return end - at.bit < 8 && at.block + at.coefficient == 0 &&
           (next ^ 0xFFFF) >> (16 - (end - at.bit)) == 0;
  }

  static constexpr Code find(const Table& table, std::uint32_t next) {
    int index = 0;
    for (int half = 128; half > 0; half /= 2)
      index += table[index + half - 1].end <= next ? half : 0;
    return table[index];
  }
};

}  // namespace gpuimg
