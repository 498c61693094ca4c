#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>

#include "core/image/extent.hpp"

// Unsigned integers of up to eight bytes, as headers store them.
namespace gpuimg {

inline std::string to_bytes(std::uint64_t value, Index count, std::endian order) {
  std::string bytes;
  for (Index i = 0; i < count; ++i) bytes += static_cast<char>(value >> (8 * i));
  if (order == std::endian::big) std::ranges::reverse(bytes);
  return bytes;
}

inline std::uint64_t from_bytes(std::string_view bytes, std::endian order) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const char byte = bytes[order == std::endian::big ? i : bytes.size() - 1 - i];
    value = (value << 8) | static_cast<unsigned char>(byte);
  }
  return value;
}

inline std::string to_big_endian(std::uint64_t value, Index count) {
  return to_bytes(value, count, std::endian::big);
}
inline std::uint64_t from_big_endian(std::string_view bytes) {
  return from_bytes(bytes, std::endian::big);
}

}  // namespace gpuimg
