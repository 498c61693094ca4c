#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace gpuimg {

// Text for HTML or SVG, with control characters shown as in the terminal.
inline std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < ' ' || code == 0x7f) {
      safe += letter == '\n' ? "\\n" : fmt::format("\\x{:02x}", code);
    } else if (std::string_view("<>&\"'").find(letter) != std::string_view::npos) {
      safe += fmt::format("&#{};", static_cast<int>(code));
    } else {
      safe += letter;
    }
  }
  return safe;
}

}  // namespace gpuimg
