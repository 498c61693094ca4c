#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/image/extent.hpp"

namespace gpuimg {

enum class PixelType { u8, i8, u16, i16, u32, i32, u64, i64, f16, f32, f64 };

inline constexpr std::array<std::string_view, 11> pixel_type_names{
    "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "f32", "f64"};

constexpr std::string_view name_of(PixelType type) {
  return pixel_type_names.at(static_cast<std::size_t>(type));
}

constexpr Index size_of(PixelType type) {
  constexpr std::array<Index, 11> sizes{1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
  return sizes.at(static_cast<std::size_t>(type));
}

constexpr bool is_float(PixelType type) { return type >= PixelType::f16; }
constexpr bool is_unsigned(PixelType type) { return name_of(type).front() == 'u'; }

// Whether every value of `source` is also a value of `target`.
constexpr bool holds_all_of(PixelType target, PixelType source) {
  if (target == source) return true;
  if (is_float(source) && !is_float(target)) return false;
  if (is_unsigned(target) && !is_unsigned(source)) return false;
  return size_of(target) > size_of(source);
}

// Calls `visitor` with a zero of the C++ type. Host and device each bring their own half type.
template <class Half, class Visitor>
decltype(auto) visit_type_with(PixelType type, Visitor&& visitor) {
  // clang-format off
  switch (type) {
    case PixelType::u8: return visitor(std::uint8_t{});
    case PixelType::i8: return visitor(std::int8_t{});
    case PixelType::u16: return visitor(std::uint16_t{});
    case PixelType::i16: return visitor(std::int16_t{});
    case PixelType::u32: return visitor(std::uint32_t{});
    case PixelType::i32: return visitor(std::int32_t{});
    case PixelType::u64: return visitor(std::uint64_t{});
    case PixelType::i64: return visitor(std::int64_t{});
    case PixelType::f16: return visitor(Half{});
    case PixelType::f32: return visitor(float{});
    case PixelType::f64: break;
  }
  // clang-format on
  return visitor(double{});
}

}  // namespace gpuimg
