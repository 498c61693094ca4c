#include "cli/input_list.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/io/files/text_file.hpp"

namespace gpuimg {
namespace {

constexpr std::size_t most_list_bytes = std::size_t{1} << 30;

bool exists(std::string_view name) {
  std::error_code ignored;
  return std::filesystem::exists(name, ignored);
}

// Not through InputFile: a list may well be a pipe.
std::string read_all(const std::string& path) {
  std::ifstream file;
  if (path != "-") file.open(path);
  std::istream& stream = path == "-" ? std::cin : file;
  if (!stream) throw Error("it cannot be opened; check the name and its permissions");
  std::string text;
  for (std::array<char, 1 << 16> piece{}; stream && text.size() <= most_list_bytes;) {
    text.append(piece.data(), stream.read(piece.data(), piece.size()).gcount());
  }
  if (stream.bad()) throw Error("it cannot be read; name a text file");
  if (text.size() > most_list_bytes) throw Error("it is larger than 1 GiB; split it");
  return as_utf8(std::move(text));
}

// Without what an editor or a spreadsheet adds, unless a file really has such a name.
std::string tidied(std::string_view line) {
  if (line.starts_with("\uFEFF")) line.remove_prefix(std::string_view("\uFEFF").size());
  if (exists(line)) return std::string(line);
  const std::string plain = plain_text(std::string(line));
  std::string_view name = trim(plain);
  name = name.substr(0, name.find_last_not_of(",;\t ") + 1);
  if (name.starts_with('#')) return "";
  const bool is_quoted = name.size() > 1 && name.front() == name.back() &&
                         (name.front() == '"' || name.front() == '\'');
  return std::string(is_quoted ? name.substr(1, name.size() - 2) : name);
}

}  // namespace

std::vector<std::string> read_input_list(const std::string& path) {
  try {
    const std::string text = read_all(path);
    const bool is_exact = text.find('\0') != std::string::npos;
    if (is_exact && !text.ends_with('\0')) throw Error("it is not text; give one name a line");
    std::vector<std::string> names;
    for (const auto line : split(text, is_exact ? std::string_view("\0", 1) : "\r\n")) {
      std::string name = is_exact ? std::string(line) : tidied(line);
      if (!name.empty()) names.push_back(std::move(name));
    }
    if (names.empty()) throw Error("it names no input; give one name a line");
    return names;
  } catch (const Error& error) {
    throw UsageError(fmt::format("--from-list {}: {}", path, error.what()));
  }
}

}  // namespace gpuimg
