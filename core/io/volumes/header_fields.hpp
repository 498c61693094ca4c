#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/io/files/file.hpp"
#include "core/io/header_text.hpp"

namespace gpuimg {

// The lines at the start of a file, which binary data may follow. They end in LF, CR LF or CR.
// Passes over a byte-order mark.
class HeaderLines {
 public:
  explicit HeaderLines(InputFile& file);

  // Trimmed; nothing at the end of the file.
  std::optional<std::string> next();
  // All that are left and not empty.
  std::vector<std::string> rest();
  // The next few thousand bytes, valid until the next call.
  std::string_view peek();
  Index position() const { return static_cast<Index>(position_); }

 private:
  bool load_more();
  void skip_line_end();

  InputFile& file_;
  std::string text_;
  std::size_t position_ = 0;
  std::optional<bool> ends_in_cr_;  // Whether the first line ends in CR alone.
};

// A field's name without what does not count: letter case and blanks.
std::string field_id(std::string_view name);

// A header's values by name. No line is dropped in silence, and no value is read in part.
class HeaderFields {
 public:
  void set(std::string_view name, std::string_view value);
  // Takes "name = value" or "name: value". Any other line but a comment is passed over.
  void add_assignment(std::string_view line, std::string_view name_prefix = {});
  // Notes a line that is not understood, for a warning.
  void pass_over(std::string_view line);
  const std::vector<std::string>& warnings() const { return warnings_; }

  // Empty where the header has no such line. Throws where it has two that disagree.
  std::string_view text(std::string_view name) const;
  std::string word(std::string_view name) const { return to_lower(text(name)); }
  bool has(std::string_view name) const { return !text(name).empty(); }
  // The first synonym that is there, else the first.
  std::string_view first_of(std::initializer_list<std::string_view> names) const;

  // Throws for a value that is missing or makes no sense.
  [[noreturn]] void reject(std::string_view name) const;

  // Throws for a value, or a vector in it, that is not `count` numbers.
  [[noreturn]] void reject_count(std::string_view name, std::size_t count) const;

  // However many there are in `part` of a value. The caller must check their count.
  template <class Number>
  std::vector<Number> numbers_in(std::string_view name, std::string_view part) const {
    std::vector<Number> values;
    const std::string plain = plain_text(std::string(part));
    for (const std::string_view word : words_of(plain, " \t,()")) {
      const auto value = parse_number<Number>(word);
      if (!value) reject(name);
      values.push_back(*value);
    }
    return values;
  }

  // None, or exactly `count`. A decimal comma makes two numbers of one, so the count shows it.
  template <class Number>
  std::vector<Number> numbers(std::string_view name, std::size_t count) const {
    auto values = numbers_in<Number>(name, text(name));
    if (has(name) && values.size() != count) reject_count(name, count);
    return values;
  }

  // An array's size along each axis, and as many as the field `count_name` says. Required.
  std::vector<Index> sizes(std::string_view name, std::string_view count_name) const;
  // Required, unless there is a fallback.
  Index integer(std::string_view name, std::optional<Index> fallback = std::nullopt) const;

 private:
  std::map<std::string, std::string> values_;
  std::set<std::string> contradicted_;
  std::vector<std::string> warnings_;
};

// Keep a value on one line, as NRRD does.
std::string escape_line(std::string_view text);
std::string unescape_line(std::string_view text);

}  // namespace gpuimg
