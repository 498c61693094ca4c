#pragma once

#include <array>

#include "core/text.hpp"

namespace gpuimg {

// They start like a comment, but stand where a number belongs.
inline constexpr std::array<std::string_view, 7> spreadsheet_errors{
    "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"};

// UTF-8 without what editors and spreadsheets add: byte-order marks, no-break spaces, typeset minus
// signs, and line ends other than \n.
inline std::string plain_text(std::string text) {
  constexpr std::array<std::array<std::string_view, 2>, 5> swaps{
      {{"\uFEFF", ""}, {"\u00A0", " "}, {"\u2212", "-"}, {"\r\n", "\n"}, {"\r", "\n"}}};
  for (const auto& [from, to] : swaps) {
    if (text.find(from) != std::string::npos) text = replace_all(text, from, to);
  }
  return text;
}

}  // namespace gpuimg
