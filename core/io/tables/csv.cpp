#include "core/io/tables/csv.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"

namespace gpuimg {

std::string csv_text_field(const std::string& text) {
  if (text.empty()) return text;
  const bool formula = std::string_view("=+-@\t\r").find(text.front()) != std::string_view::npos;
  return fmt::format("\"{}{}\"", formula ? "'" : "", replace_all(text, "\"", "\"\""));
}

void CsvCursor::advance(std::size_t count) {
  const std::string_view passed = rest_.substr(0, count);
  line_ += std::ranges::count(passed, '\n');
  rest_.remove_prefix(passed.size());
}

bool CsvCursor::at_comment() const {
  if (!rest_.starts_with('#')) return false;
  return std::ranges::none_of(spreadsheet_errors,
                              [&](std::string_view cell) { return rest_.starts_with(cell); });
}

void CsvCursor::skip_comment_mark() { advance(rest_.find_first_not_of("# ")); }

void CsvCursor::skip_line() {
  advance(rest_.find('\n'));
  advance(1);
}

bool CsvCursor::read_record(char separator, std::vector<std::string_view>& fields) {
  fields.clear();
  bool quoted = false, is_blank = true;
  std::size_t start = 0, at = 0;
  for (; at <= rest_.size(); ++at) {
    const char letter = at < rest_.size() ? rest_[at] : '\n';
    // A quote in the middle of a bare field is an ordinary letter, as in 5" disc.
    if (letter == '"' && (quoted || is_blank || rest_[at - 1] == '"')) quoted = !quoted;
    if (quoted || (letter != separator && letter != '\n')) {
      is_blank &= letter == ' ';
      continue;
    }
    if (separator != ' ' || !is_blank) {
      fields.push_back(trim(rest_.substr(start, at - start), " \t\"'"));
    }
    if (letter == '\n') break;
    start = at + 1;
    is_blank = true;
  }
  advance(at + 1);
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return !quoted;
}

}  // namespace gpuimg
