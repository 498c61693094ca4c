#pragma once

#include "core/base/text.hpp"

namespace gpuimg {

inline constexpr std::string_view header_blanks = " \t\r\n\v\f";

// The pieces between any of `separators`, without the empty ones.
std::vector<std::string_view> words_of(std::string_view text,
                                       std::string_view separators = header_blanks);

// The start of a header's `text`, made safe for a one-line message.
std::string excerpt(std::string_view text);

// The characters of UTF-8. A byte that begins none is taken for Latin-1.
std::vector<unsigned> code_points(std::string_view text);

}  // namespace gpuimg
