#include "core/io/tables/point_table_read.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/io/files/text_file.hpp"
#include "core/io/header_text.hpp"
#include "core/io/tables/csv.hpp"
#include "core/io/tables/point_columns.hpp"

namespace gpuimg {
namespace {

struct Header {
  PointColumns columns;
  char separator;
  Index line;
  CsvCursor rows;
};

std::optional<Header> header_at(CsvCursor start) {
  if (start.at_comment()) start.skip_comment_mark();  // As NumPy writes a header.
  std::vector<std::string_view> names;
  for (const char separator : {',', ';', '\t', ' '}) {
    CsvCursor cursor = start;
    if (!cursor.read_record(separator, names)) continue;
    if (const auto columns = find_point_columns(names)) {
      return Header{*columns, separator, start.line(), cursor};
    }
  }
  return std::nullopt;
}

// The last candidate above the first number, since a title may speak of x and y too.
std::optional<Header> find_header(std::string_view text) {
  constexpr Index most_lines = 100;
  std::optional<Header> header;
  std::vector<std::string_view> fields;
  for (CsvCursor cursor(text); !cursor.at_end() && cursor.line() <= most_lines;
       cursor.skip_line()) {
    if (auto candidate = header_at(cursor)) {
      header = std::move(candidate);
    } else if (header && !cursor.at_comment()) {
      CsvCursor(cursor).read_record(header->separator, fields);
      const auto has_digit = [](auto field) {
        return field.find_first_of("0123456789") != field.npos;
      };
      if (std::ranges::any_of(fields, has_digit)) break;
    }
  }
  return header;
}

Error error_at(Index line, const std::string& cause) {
  return Error{fmt::format("line {}: {}", line, cause)};
}

// Reads decimal points or decimal commas, and notes where a mark might group thousands instead.
class Decimals {
 public:
  std::optional<double> parse(std::string_view field, Index line) {
    const auto comma = field.find(',');
    if (comma == std::string_view::npos) {
      if (points_.line == 0 && field.find('.') != std::string_view::npos) points_ = {line, field};
      return parse_number<double>(field);
    }
    if (commas_.line == 0) commas_ = {line, field};
    const std::string_view whole = trim(field.substr(0, comma), "+-");
    commas_are_decimal_ |= field.size() - comma != 4 || whole.size() > 3 || whole == "0";
    return parse_number<double>(replace_all(field, ",", "."));
  }

  void refuse_ambiguous() const {
    if (commas_.line == 0) return;
    if (points_.line != 0) {
      throw error_at(commas_.line,
                     fmt::format("\"{}\" has a comma, but \"{}\" in line {} a point; use one "
                                 "decimal mark, and none between thousands",
                                 excerpt(commas_.field), excerpt(points_.field), points_.line));
    }
    if (!commas_are_decimal_) {
      throw error_at(commas_.line,
                     fmt::format("the comma in \"{}\" may mark decimals or thousands; save with "
                                 "decimal points, and no mark between thousands",
                                 excerpt(commas_.field)));
    }
  }

 private:
  struct FirstUse {
    Index line = 0;
    std::string_view field;
  };
  FirstUse points_, commas_;
  bool commas_are_decimal_ = false;
};

Point to_point(const std::vector<std::string_view>& fields, const PointColumns& columns, Index line,
               Decimals& decimals) {
  if (fields.size() > columns.count) {
    throw error_at(line, fmt::format("{} values stand under {} names; name every column, and "
                                     "write numbers with a decimal point",
                                     fields.size(), columns.count));
  }
  const auto number = [&](PointColumns::Column column, std::string_view name) {
    if (!column) return 0.0;
    const std::string_view field = *column < fields.size() ? fields[*column] : "";
    const auto value = decimals.parse(field, line);
    if (!value || (column != columns.score && !std::isfinite(*value))) {
      throw error_at(
          line, fmt::format("{} is \"{}\"; give a number such as 12.5, or remove the row", name,
                            excerpt(field)));
    }
    return *value;
  };
  const auto counter = [&](PointColumns::Column column, std::string_view name) {
    if (!column) return Index{0};
    const double value = number(column, name);
    const Index first = columns.counts_from_one ? 1 : 0;
    if (value != std::floor(value) || value < static_cast<double>(first) || value > 0x1p53) {
      throw error_at(
          line, fmt::format("{} is {}; give a whole number, counted from {}", name, value, first));
    }
    return static_cast<Index>(value) - first;
  };
  return {number(columns.x, "x"), number(columns.y, "y"),
          columns.counts_from_one ? static_cast<double>(counter(columns.z, "Slice"))
                                  : number(columns.z, "z"),
          static_cast<float>(number(columns.score, "the score")),
          counter(columns.frame, "the frame")};
}

}  // namespace

bool is_readable_table_format(const std::filesystem::path& path) {
  const std::string extension = to_lower(path.extension().string());
  return extension == ".csv" || extension == ".tsv" || extension == ".txt";
}

bool holds_point_table(const std::filesystem::path& path) {
  try {
    return find_header(read_plain_text(path, 1 << 16)).has_value();
  } catch (const Error&) {
    return false;
  }
}

PointTable read_point_table(const std::filesystem::path& path, const Warn& warn) {
  const std::string text = read_plain_text(path);
  auto header = find_header(text);
  if (!header) {
    throw Error("it has no header of a point table; name the columns x,y,z and count in voxels");
  }
  auto& [columns, separator, header_line, rows] = *header;
  if (!columns.doubt.empty()) throw error_at(header_line, columns.doubt);
  PointTable table{.has_z = columns.z.has_value(),
                   .has_scores = columns.score.has_value(),
                   .has_frames = columns.frame.has_value(),
                   .z_may_be_frame = columns.z_may_be_frame};
  Decimals decimals;
  std::vector<std::string_view> fields;
  while (!rows.at_end()) {
    const Index line = rows.line();
    if (rows.at_comment()) {
      rows.skip_line();
    } else if (!rows.read_record(separator, fields)) {
      throw error_at(line, "a quote is never closed; close or remove it");
    } else if (!fields.empty()) {
      table.points.push_back(to_point(fields, columns, line, decimals));
    }
  }
  decimals.refuse_ambiguous();
  if (columns.counts_from_one) {
    warn("read as Fiji's: X and Y in pixels, z as Slice - 1; remove the image's scale to measure");
  }
  return table;
}

}  // namespace gpuimg
