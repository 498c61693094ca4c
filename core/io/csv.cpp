#include "core/io/csv.hpp"

#include <iconv.h>

#include <cerrno>

#include "core/io/file.hpp"
#include "core/plain_text.hpp"

namespace gpuimg {

std::string as_utf8(std::string bytes) {
  if (!bytes.starts_with("\xFF\xFE") && !bytes.starts_with("\xFE\xFF")) return bytes;
  std::string text(bytes.size() / 2 * 3, '\0');
  char *in = bytes.data(), *out = text.data();
  std::size_t in_left = bytes.size(), out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  // EINVAL is half a character at the end, which reading only the start of a file can leave.
  const bool failed =
      iconv(converter, &in, &in_left, &out, &out_left) == std::string::npos && errno != EINVAL;
  iconv_close(converter);
  if (failed) throw Error("its UTF-16 text cannot be decoded; save it as UTF-8");
  text.resize(text.size() - out_left);
  return text;
}

std::string read_plain_text(const std::filesystem::path& path, Index most_bytes) {
  InputFile file(path);
  std::string text(std::min(file.size(), most_bytes), '\0');
  file.read(0, reinterpret_cast<std::byte*>(text.data()), std::ssize(text));
  text = as_utf8(std::move(text));
  if (text.find('\0') != std::string::npos) {
    throw Error("it is not plain text; save it as CSV in UTF-8");
  }
  return plain_text(std::move(text));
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
