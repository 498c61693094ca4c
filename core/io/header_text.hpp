#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Small tools for the text in file headers. None depends on the locale.
namespace gpuimg::header_text {

inline constexpr std::string_view blanks = " \t\r\n\v\f";

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
// The pieces between any of `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = blanks);
// The start of `text`, made safe for a one-line message.
std::string excerpt(std::string_view text);

// Nothing unless all of `text` is one number that fits.
template <class Number>
std::optional<Number> parse(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number);
  if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
  return number;
}

}  // namespace gpuimg::header_text
