#include "cli/config_syntax.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/io/files/text_file.hpp"

namespace gpuimg {
namespace {

constexpr Index most_bytes = 16 << 20;

class Parser {
 public:
  Parser(std::string path, std::string_view text) : path_(std::move(path)), rest_(text) {}

  std::vector<ConfigSection> sections() {
    std::vector<ConfigSection> found(1);
    for (skip_empty_lines(); !rest_.empty(); skip_empty_lines()) {
      if (take("[")) {
        found.push_back({name(), line_});
        if (!take("]")) fail("write a section's heading like [convolve]");
      } else {
        found.back().entries.push_back(entry());
      }
      if (!at_line_end()) fail("more text follows; give each option its own line and one value");
    }
    return found;
  }

 private:
  [[noreturn]] void fail(std::string_view text) const { throw config_error(path_, line_, text); }

  std::string_view take_count(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_blanks() { take_count(rest_.find_first_not_of(" \t")); }

  bool take(std::string_view mark) {
    skip_blanks();
    return rest_.starts_with(mark) && !take_count(mark.size()).empty();
  }

  bool at_line_end() {
    if (take("#") || take(";")) take_count(rest_.find('\n'));
    return rest_.empty() || rest_.starts_with('\n');
  }

  void skip_empty_lines() {
    while (at_line_end() && take("\n")) ++line_;
  }

  std::string name() {
    take("--");
    const std::string_view word = take_count(rest_.find_first_of(" \t\n=:#;]"));
    if (word.empty()) fail("a name is missing; write option = value");
    return replace_all(to_lower(word), "_", "-");
  }

  ConfigEntry entry() {
    ConfigEntry entry{.key = name(), .line = line_};
    if (at_line_end()) return entry;
    if (!take("=") && !take(":")) fail("write option = value, or start a comment with #");
    if (at_line_end()) fail(entry.key + " has no value; give one, or remove the line");
    entry.values = take("[") ? list(entry.key) : std::vector{value(entry.key, "\n")};
    return entry;
  }

  std::vector<std::string> list(const std::string& key) {
    std::vector<std::string> values;
    for (skip_empty_lines(); !take("]"); skip_empty_lines()) {
      if (take("[")) fail("lists do not nest; write a kernel's rows like 1 2 1; 2 4 2; 1 2 1");
      values.push_back(value(key, ",]\n"));
      const int line = line_;
      skip_empty_lines();
      if (!take(",") && !rest_.starts_with(']')) {
        throw config_error(path_, line, "the list needs a comma or its closing ]");
      }
    }
    if (values.empty()) fail(key + " has an empty list; fill it, or remove the line");
    return values;
  }

  std::string value(const std::string& key, std::string_view ends) {
    skip_blanks();
    const bool in_quotes = rest_.starts_with('"') || rest_.starts_with('\'');
    const std::string_view text = in_quotes ? quoted() : bare(key, ends);
    if (text.empty()) fail(key + " has an empty value; give one, or remove the line");
    if (text.starts_with("~/")) fail("~ is not expanded here; write the whole path");
    return std::string(text);
  }

  std::string_view quoted() {
    const std::string quote(take_count(1));
    const std::string_view text = take_count(rest_.find_first_of(quote + "\n"));
    if (!take(quote)) fail("the quote is never closed; end the value with " + quote);
    return text;
  }

  // Refuses what other programs read another way, since a path would take it without complaint.
  std::string_view bare(const std::string& key, std::string_view ends) {
    std::string_view text = rest_.substr(0, rest_.find_first_of(ends));
    if (const auto comment = std::min(text.find(" #"), text.find("\t#")); comment < text.size()) {
      if (!trim(text.substr(comment + 2, 1), " \t#").empty()) {
        fail("is the # a comment? Put a space after it, or the value in quotes");
      }
      text = text.substr(0, comment);
    }
    if (key != "kernel" && text.find(';') != std::string_view::npos) {
      fail("is the ; a comment? Start one with #, or put the value in quotes");
    }
    if (text.find('$') != std::string_view::npos) {
      fail("$ is not expanded here; write the value out, or put it in quotes to keep the $");
    }
    for (const std::string_view mark : {"=", "“", "”", "„", "‘", "’"}) {
      if (!text.starts_with(mark)) continue;
      fail(fmt::format("the value starts with {}; remove it, or use straight quotes", mark));
    }
    return trim(take_count(text.size()));
  }

  std::string path_;
  std::string_view rest_;
  int line_ = 1;
};

std::string text_of(const std::string& path) {
  try {
    std::error_code error;
    if (std::filesystem::is_directory(path, error)) throw Error("it is a folder; name a text file");
    if (const auto size = std::filesystem::file_size(path, error); !error && size > most_bytes) {
      throw Error("it is too large for a config file; name a text file of options");
    }
    return read_plain_text(path);
  } catch (const Error& error) {
    throw UsageError(
        fmt::format("--config {}: {}", path, replace_all(error.what(), " as CSV in ", " in ")));
  }
}

}  // namespace

std::vector<ConfigSection> read_config(const std::string& path) {
  const std::string text = text_of(path);
  return Parser(path, text).sections();
}

UsageError config_error(const std::string& path, int line, std::string_view text) {
  return UsageError{fmt::format("{}: line {}: {}", path, line, text)};
}

}  // namespace gpuimg
