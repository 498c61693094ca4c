#include "core/io/header_text.hpp"

#include <algorithm>

namespace gpuimg {

std::vector<std::string_view> words_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words = split(text, separators);
  std::erase(words, "");
  return words;
}

std::string excerpt(std::string_view text) {
  std::string start(trim(text).substr(0, 160));
  std::replace_if(
      start.begin(), start.end(), [](unsigned char code) { return code < ' ' || code > '~'; }, ' ');
  std::replace(start.begin(), start.end(), ';', ',');  // The semicolon introduces the remedy.
  return start;
}

std::vector<unsigned> code_points(std::string_view text) {
  std::vector<unsigned> codes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned code = static_cast<unsigned char>(text[i]);
    const std::size_t tail = code >= 0xF0 ? 3 : code >= 0xE0 ? 2 : code >= 0xC2 ? 1 : 0;
    const std::string_view rest = text.substr(i + 1, tail);
    if (tail > 0 && rest.size() == tail &&
        std::ranges::all_of(rest, [](char byte) { return (byte & 0xC0) == 0x80; })) {
      code &= 0x3F >> tail;
      for (const char byte : rest) code = (code << 6) | (byte & 0x3F);
      i += tail;
    }
    codes.push_back(code);
  }
  return codes;
}

}  // namespace gpuimg
