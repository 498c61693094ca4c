#include "core/io/header_text.hpp"

#include <algorithm>

namespace gpuimg::header_text {

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (auto begin = text.find_first_not_of(separators); begin != std::string_view::npos;) {
    const auto end = text.find_first_of(separators, begin);
    pieces.push_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::string excerpt(std::string_view text) {
  std::string start(trim(text).substr(0, 160));
  std::replace_if(
      start.begin(), start.end(), [](unsigned char code) { return code < ' ' || code > '~'; }, ' ');
  std::replace(start.begin(), start.end(), ';', ',');  // The semicolon introduces the remedy.
  return start;
}

}  // namespace gpuimg::header_text
