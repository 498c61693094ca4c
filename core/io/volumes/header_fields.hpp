#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/io/file.hpp"
#include "core/io/header_text.hpp"

namespace gpuimg {

// The lines at the start of a file, which binary data may follow. Passes over a byte-order mark.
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

  InputFile& file_;
  std::string text_;
  std::size_t position_ = 0;
};

// A field's name without what does not count: letter case and blanks.
std::string field_id(std::string_view name);

// A header's values by name.
class HeaderFields {
 public:
  void set(std::string_view name, std::string_view value);
  // Takes "name = value", and passes over any other line.
  void add_assignment(std::string_view line, std::string_view name_prefix = {});

  // Empty where the header has no such line.
  std::string_view text(std::string_view name) const;
  std::string word(std::string_view name) const { return to_lower(text(name)); }
  bool has(std::string_view name) const { return !text(name).empty(); }
  // The first synonym that is there, else the first.
  std::string_view first_of(std::initializer_list<std::string_view> names) const;

  // Throws for a value that is missing or makes no sense.
  [[noreturn]] void reject(std::string_view name) const;

  template <class Number>
  std::vector<Number> numbers_in(std::string_view name, std::string_view part) const {
    std::vector<Number> values;
    for (const std::string_view word : words_of(part, " \t,()")) {
      const auto value = parse_number<Number>(word);
      if (!value) reject(name);
      values.push_back(*value);
    }
    return values;
  }

  // None, or at least `count`.
  template <class Number>
  std::vector<Number> numbers(std::string_view name, std::size_t count = 0) const {
    auto values = numbers_in<Number>(name, text(name));
    if (has(name) && values.size() < count) reject(name);
    return values;
  }

  // Required, unless there is a fallback.
  Index integer(std::string_view name, std::optional<Index> fallback = std::nullopt) const;

 private:
  std::map<std::string, std::string> values_;
};

// Keep a value on one line, as NRRD does.
std::string escape_line(std::string_view text);
std::string unescape_line(std::string_view text);

}  // namespace gpuimg
