#include "core/io/volumes/header_fields.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/io/limits.hpp"

namespace gpuimg {
namespace {

constexpr Index chunk_bytes = 16384;

}  // namespace

std::string field_id(std::string_view name) {
  std::string id = to_lower(trim(plain_text(std::string(name))));
  std::erase(id, ' ');
  return id;
}

HeaderLines::HeaderLines(InputFile& file) : file_(file) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (peek().starts_with(byte_order_mark)) position_ = byte_order_mark.size();
}

bool HeaderLines::load_more() {
  const Index loaded = std::ssize(text_), count = std::min(chunk_bytes, file_.size() - loaded);
  if (count == 0) return false;
  if (loaded >= max_header_bytes) throw damaged_file("the header is over the limit of 64 MiB");
  text_ += file_.read_text(loaded, count);
  return true;
}

std::optional<std::string> HeaderLines::next() {
  auto end = text_.find_first_of("\r\n", position_);
  for (auto searched = text_.size(); end == std::string::npos && load_more();
       searched = text_.size()) {
    end = text_.find_first_of("\r\n", searched);
  }
  if (position_ == text_.size()) return std::nullopt;
  end = std::min(end, text_.size());
  std::string line(trim(std::string_view(text_).substr(position_, end - position_)));
  position_ = end;
  if (position_ < text_.size()) skip_line_end();
  return line;
}

void HeaderLines::skip_line_end() {
  const std::string_view rest = peek();
  // CR CR LF is what Windows makes of CR LF that is written as text.
  const std::size_t length = rest.starts_with("\r\n") ? 2 : rest.starts_with("\r\r\n") ? 3 : 1;
  if (!ends_in_cr_) ends_in_cr_ = length == 1 && rest.starts_with('\r');
  // Where lines end in CR, a line feed after one is the first value of the data.
  position_ += *ends_in_cr_ ? 1 : length;
}

std::vector<std::string> HeaderLines::rest() {
  std::vector<std::string> lines;
  while (auto line = next()) {
    if (!line->empty()) lines.push_back(std::move(*line));
    if (std::ssize(lines) > max_pages) throw damaged_file("the header has over a million lines");
  }
  return lines;
}

std::string_view HeaderLines::peek() {
  if (std::ssize(text_) - position() < chunk_bytes) load_more();
  return std::string_view(text_).substr(position_, chunk_bytes);
}

void HeaderFields::set(std::string_view name, std::string_view value) {
  const auto [entry, is_new] = values_.emplace(field_id(name), trim(value));
  if (!is_new && entry->second != trim(value)) contradicted_.insert(entry->first);
}

void HeaderFields::add_assignment(std::string_view line, std::string_view name_prefix) {
  if (trim(line).empty() || line.starts_with('#') || line.starts_with("//")) return;
  const auto sign = line.find_first_of("=:");
  if (sign == std::string_view::npos) return pass_over(line);
  const std::size_t length = line.substr(sign).starts_with(":=") ? 2 : 1;
  set(std::string(name_prefix).append(line.substr(0, sign)), line.substr(sign + length));
}

void HeaderFields::pass_over(std::string_view line) {
  constexpr std::size_t most = 3;
  if (warnings_.size() == most) return;
  warnings_.push_back(fmt::format(
      "the header's line \"{}\" is not understood, and has no effect; check its spelling",
      excerpt(line)));
}

std::string_view HeaderFields::text(std::string_view name) const {
  const auto entry = values_.find(field_id(name));
  if (entry == values_.end()) return {};
  if (contradicted_.contains(entry->first)) {
    throw Error(fmt::format("the header has \"{}\" lines that disagree; keep one", name));
  }
  return entry->second;
}

std::string_view HeaderFields::first_of(std::initializer_list<std::string_view> names) const {
  const auto* const found = std::ranges::find_if(names, [&](auto name) { return has(name); });
  return found == names.end() ? *names.begin() : *found;
}

void HeaderFields::reject(std::string_view name) const {
  throw Error(
      fmt::format("{}; mend the header, or export the file again",
                  has(name) ? fmt::format("\"{}: {}\" is not understood", name, excerpt(text(name)))
                            : fmt::format("there is no \"{}\" line", name)));
}

void HeaderFields::reject_count(std::string_view name, std::size_t count) const {
  const std::string_view value = text(name);
  throw Error(fmt::format("\"{}: {}\" does not give {} number{}{}; {}", name, excerpt(value), count,
                          count == 1 ? "" : "s", value.starts_with('(') ? " to a vector" : "",
                          value.find(',') == std::string_view::npos
                              ? "mend the header, or export the file again"
                              : "a comma parts two numbers, so write 1.25 and not 1,25"));
}

std::vector<Index> HeaderFields::sizes(std::string_view name, std::string_view count_name) const {
  if (!has(name)) reject(name);
  const Index count = integer(count_name);
  if (count < 1) reject(count_name);
  return numbers<Index>(name, count);
}

Index HeaderFields::integer(std::string_view name, std::optional<Index> fallback) const {
  if (has(name)) return numbers<Index>(name, 1).front();
  if (!fallback) reject(name);
  return *fallback;
}

std::string escape_line(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '\n' || letter == '\\') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter == '\r' ? ' ' : letter;
  }
  return escaped;
}

std::string unescape_line(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool escaped = text[i] == '\\' && i + 1 < text.size();
    if (escaped) ++i;
    plain += escaped && text[i] == 'n' ? '\n' : text[i];
  }
  return plain;
}

}  // namespace gpuimg
