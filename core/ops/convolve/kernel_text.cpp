#include "core/ops/convolve/kernel_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"

namespace gpuimg {
namespace {

struct Row {
  std::size_t number = 0;  // From 1, for messages.
  std::string_view text;
  std::vector<std::string> fields;
};

bool contains(std::string_view text, std::string_view any_of) {
  return text.find_first_of(any_of) != std::string_view::npos;
}

bool is_number(const std::string& field) { return parse_number<double>(field).has_value(); }

std::vector<std::string> split_fields(std::string_view line) {
  const auto last = line.find_last_not_of("; \t");  // MATLAB ends its rows with a semicolon.
  const bool one_field_before_semicolon = !contains(trim(line), " \t") && contains(line, ";");
  line = line.substr(0, last == std::string_view::npos ? 0 : last + 1);
  const bool semicolons = contains(line, ";") || one_field_before_semicolon;
  const bool tabs = !semicolons && contains(trim(line), "\t");
  const bool commas = !semicolons && !tabs && contains(line, ",");
  std::vector<std::string> fields;
  if (semicolons || commas) {
    for (const auto field : split(line, semicolons ? ";" : ",")) {
      fields.emplace_back(trim(field, " \t\"'"));
    }
  } else {  // Blanks may be doubled to line the columns up.
    for (const auto field : split(line, " \t")) {
      if (const auto word = trim(field, "\"'"); !word.empty()) fields.emplace_back(word);
    }
  }
  for (std::string& field : fields) std::replace(field.begin(), field.end(), ',', '.');
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

// A spreadsheet's error cell starts like a comment, and must not take its row with it.
std::string_view without_comment(std::string_view line) {
  const auto mark = std::min(line.find('#'), line.size());
  for (const std::string_view error : spreadsheet_errors) {
    if (line.substr(mark).starts_with(error)) return line;
  }
  return line.substr(0, mark);
}

std::vector<Row> split_rows(std::string_view text) {
  std::vector<Row> rows;
  std::size_t number = 0;
  for (auto line : split(text, "\n")) {
    ++number;
    line = without_comment(line);
    if (auto fields = split_fields(line); !fields.empty()) {
      rows.push_back({number, trim(line), std::move(fields)});
    }
  }
  return rows;
}

// Words above the numbers. A row of the kernel's width with one slip of the finger is no title.
bool is_title(const Row& row, std::size_t width) {
  const auto words = std::count_if(row.fields.begin(), row.fields.end(), [](const auto& field) {
    const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c >= 0x80; };
    return !is_number(field) && std::any_of(field.begin(), field.end(), is_letter);
  });
  const bool has_numbers = std::any_of(row.fields.begin(), row.fields.end(), is_number);
  const bool starts_with_number = is_number(row.fields.front());
  if (contains(row.text, "#")) return false;  // An error cell.
  return words > 0 && (!has_numbers || (row.fields.size() != width && !starts_with_number));
}

void drop_empty_first_columns(std::vector<Row>& rows) {
  auto empty = std::ssize(rows.front().fields);
  for (const Row& row : rows) {
    const auto first = std::find_if(row.fields.begin(), row.fields.end(),
                                    [](const std::string& field) { return !field.empty(); });
    empty = std::min(empty, first - row.fields.begin());
  }
  for (Row& row : rows) row.fields.erase(row.fields.begin(), row.fields.begin() + empty);
}

// One column with decimal commas looks like two of whole numbers.
bool may_be_decimal_commas(const std::vector<Row>& rows) {
  std::size_t below_one = 0;
  bool has_fraction = false;
  for (const Row& row : rows) {
    const auto parts = split(trim(row.text, "-\""), ",");
    if (parts.size() != 2 || !parse_number<unsigned>(parts[0]) || !parse_number<Index>(parts[1])) {
      return false;
    }
    below_one += parts[0] == "0" ? 1 : 0;
    has_fraction |= parts[1].size() > 1 && (parts[0] == "0" || parts[1].front() == '0');
  }
  return has_fraction || below_one == rows.size();
}

bool first_column_counts_rows(const std::vector<Row>& rows) {
  const std::size_t start = rows.front().fields.front() == "1" ? 1 : 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].fields.front() != std::to_string(start + i)) return false;
  }
  return rows.size() > 1;
}

void refuse_ambiguous(const std::vector<Row>& rows, bool has_title) {
  if (has_title && first_column_counts_rows(rows)) {
    throw UsageError("the first column may be row numbers; save without them, or without a title");
  }
  if (may_be_decimal_commas(rows)) {
    throw UsageError(fmt::format(
        "\"{}\" may be one number or two; use a decimal point, or a space between columns",
        rows.front().text));
  }
  const auto& first = rows.front().fields;
  bool counts_columns = first.size() >= 3 && rows.size() == first.size() + 1;
  for (std::size_t i = 0; i < first.size(); ++i) counts_columns &= first[i] == std::to_string(i);
  if (counts_columns) {
    throw UsageError(
        "the first row may be column numbers; save without a header, or write its 0 as 0.0");
  }
}

Kernel to_kernel(std::vector<Row> rows, std::string_view row_noun) {
  if (rows.empty()) throw UsageError("there are no numbers; give rows such as 1 2 1");
  drop_empty_first_columns(rows);
  const Row& first = rows.front();
  std::vector<double> weights;
  for (const Row& row : rows) {
    for (const std::string& field : row.fields) {
      const auto weight = parse_number<double>(field);
      if (!weight) {
        throw UsageError(fmt::format(
            "{} {} has \"{:.40}\" where a number belongs; write numbers like -0.25, with one kind "
            "of separator between them",
            row_noun, row.number, field));
      }
      weights.push_back(*weight);
    }
    if (row.fields.size() != first.fields.size()) {
      throw UsageError(fmt::format("{0} {1} has {2} numbers but {0} {3} has {4}; fill every row",
                                   row_noun, row.number, row.fields.size(), first.number,
                                   first.fields.size()));
    }
  }
  return {{std::ssize(first.fields), std::ssize(rows), 1}, std::move(weights)};
}

// Takes out what editors and array printers put around the numbers.
std::string plain(std::string text) {
  if (text.find("[[[") != std::string::npos) {
    throw UsageError("text holds a 2-D kernel at most; save a 3-D one as .npy");
  }
  text = plain_text(std::move(text));
  for (const char* row_end : {"],\n", "]\n", "],", "]"}) text = replace_all(text, row_end, "\n");
  std::erase(text, '[');
  return text;
}

}  // namespace

Kernel parse_kernel_file(std::string text, const Warn& warn) {
  if (text.find('\0') != std::string::npos) {
    throw UsageError("it is neither UTF-8 text nor a known image; save it as plain text or .npy");
  }
  text = plain(std::move(text));
  std::vector<Row> rows = split_rows(text);
  const auto numbers = std::find_if(rows.begin(), rows.end(), [&](const Row& row) {
    return !is_title(row, rows.back().fields.size());
  });
  const bool has_title = numbers != rows.begin();
  rows.erase(rows.begin(), numbers);
  if (!rows.empty()) refuse_ambiguous(rows, has_title);
  Kernel kernel = to_kernel(rows, "line");
  if (has_title) {
    warn(fmt::format("the kernel starts at line {}; the text above is taken as a title",
                     rows.front().number));
  }
  return kernel;
}

Kernel parse_inline_kernel(std::string text) {
  text = replace_all(plain(std::move(text)), ";", "\n");
  return to_kernel(split_rows(text), "row");
}

}  // namespace gpuimg
