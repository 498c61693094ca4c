#pragma once

#include <bit>
#include <cstdint>

namespace gpuimg {

// Lists are filled in whatever order the threads come, and then sorted as whole numbers.
using SortKey = std::uint64_t;

constexpr std::uint32_t high_half(SortKey key) { return static_cast<std::uint32_t>(key >> 32); }
constexpr std::uint32_t low_half(SortKey key) { return static_cast<std::uint32_t>(key); }

// Reverses the order of floats, and is its own inverse.
constexpr std::uint32_t descending_bits(std::uint32_t bits) {
  return bits >> 31 != 0 ? bits : bits ^ 0x7fffffffU;
}

// The greatest score sorts first, and among equal ones the smallest index.
constexpr SortKey best_first_key(float score, std::uint32_t index) {
  return SortKey{descending_bits(std::bit_cast<std::uint32_t>(score == 0 ? 0.0F : score))} << 32 |
         index;
}

constexpr float score_of(SortKey key) {
  return std::bit_cast<float>(descending_bits(high_half(key)));
}

}  // namespace gpuimg
