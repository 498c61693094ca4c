#include "core/io/volumes/header_fields.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/io/limits.hpp"

namespace gpuimg {
namespace {

constexpr Index chunk_bytes = 16384;

}  // namespace

std::string field_id(std::string_view name) {
  std::string id = to_lower(trim(name));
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
  auto end = text_.find('\n', position_);
  for (auto searched = text_.size(); end == std::string::npos && load_more();
       searched = text_.size()) {
    end = text_.find('\n', searched);
  }
  if (position_ == text_.size()) return std::nullopt;
  end = end == std::string::npos ? text_.size() : end + 1;
  std::string line(trim(std::string_view(text_).substr(position_, end - position_)));
  position_ = end;
  return line;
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
  values_[field_id(name)] = trim(value);
}

void HeaderFields::add_assignment(std::string_view line, std::string_view name_prefix) {
  const auto sign = line.find('=');
  if (sign == std::string_view::npos) return;
  set(std::string(name_prefix).append(line.substr(0, sign)), line.substr(sign + 1));
}

std::string_view HeaderFields::text(std::string_view name) const {
  const auto entry = values_.find(field_id(name));
  return entry == values_.end() ? std::string_view{} : entry->second;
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

Index HeaderFields::integer(std::string_view name, std::optional<Index> fallback) const {
  const auto value = has(name) ? parse_number<Index>(text(name)) : fallback;
  if (!value) reject(name);
  return *value;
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
