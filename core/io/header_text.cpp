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

}  // namespace gpuimg
