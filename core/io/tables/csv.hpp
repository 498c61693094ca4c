#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/image/extent.hpp"

namespace gpuimg {

// Quoted, and kept from being run as a formula by a spreadsheet.
std::string csv_text_field(const std::string& text);

// A place in CSV text. A copy can try another separator on the same record.
class CsvCursor {
 public:
  explicit CsvCursor(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }
  Index line() const { return line_; }  // Of the next record, from 1.
  bool at_comment() const;
  void skip_comment_mark();
  void skip_line();

  // The fields come without their quotes and blanks, and without empty ones at the end. A space as
  // the separator may be repeated. False where a quote is never closed.
  bool read_record(char separator, std::vector<std::string_view>& fields);

 private:
  void advance(std::size_t count);

  std::string_view rest_;
  Index line_ = 1;
};

}  // namespace gpuimg
