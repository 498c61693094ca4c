#include <fmt/core.h>

#include <map>

#include "core/base/text.hpp"
#include "core/io/features/text_formats.hpp"
#include "core/io/features/values.hpp"
#include "core/io/tables/csv.hpp"

namespace gpuimg {
namespace {

using Fields = std::vector<std::string_view>;

struct Header {
  std::map<std::string, std::size_t> columns;  // By name, in lower case.
  std::size_t count;
  char separator;
  CsvCursor rows;

  std::size_t column(const std::string& name) const {
    if (columns.contains(name)) return columns.at(name);
    throw Error(fmt::format(
        "it has no column {}; name the columns x,y,score,orientation,size,d0,...,d127", name));
  }
};

// A title, a comment or Excel's "sep=;" may stand above it.
std::optional<Header> find_header(std::string_view text) {
  constexpr Index most_lines = 100;
  Fields names;
  for (CsvCursor start(text); !start.at_end() && start.line() <= most_lines; start.skip_line()) {
    for (const char separator : {',', ';', '\t'}) {
      Header header{{}, 0, separator, start};
      if (header.rows.at_comment()) header.rows.skip_comment_mark();  // As NumPy writes a header.
      header.rows.read_record(separator, names);
      for (const std::string_view name : names)
        header.columns.emplace(to_lower(name), header.count++);
      if (header.columns.contains("orientation") && header.columns.contains("d0")) return header;
    }
  }
  return std::nullopt;
}

// Where each value of a feature stands in a row.
class Columns {
 public:
  explicit Columns(const Header& header)
      : x_(header.column("x")),
        y_(header.column("y")),
        size_(header.column("size")),
        angle_(header.column("orientation")) {
    if (header.columns.contains("score")) score_ = header.column("score");
    for (std::string name = "d0"; header.columns.contains(name);
         name = fmt::format("d{}", descriptor_.size())) {
      descriptor_.push_back(header.column(name));
    }
    check_descriptor_length(std::ssize(descriptor_));
  }

  void add_row(const Fields& fields, Features& features) const {
    const auto number = [&](std::size_t column) {
      return with_decimal_point(fields[column], parse_keypoint_value);
    };
    features.keypoints.push_back(checked_keypoint(
        {number(x_), number(y_), number(size_), number(angle_), score_ ? number(*score_) : 0}));
    std::ranges::transform(descriptor_, features.descriptors.emplace_back().begin(),
                           [&](std::size_t column) {
                             return with_decimal_point(fields[column], parse_descriptor_value);
                           });
  }

 private:
  template <class Number>
  static Number with_decimal_point(std::string_view field, Number (*parse)(std::string_view)) {
    const bool has_decimal_comma =
        std::ranges::count(field, ',') == 1 && std::ranges::count(field, '.') == 0;
    return has_decimal_comma ? parse(replace_all(field, ",", ".")) : parse(field);
  }

  std::size_t x_, y_, size_, angle_;
  std::optional<std::size_t> score_;
  std::vector<std::size_t> descriptor_;
};

}  // namespace

bool starts_like_feature_csv(std::string_view text) { return find_header(text).has_value(); }

Features parse_feature_csv(std::string_view text) {
  auto header = find_header(text);
  if (!header) {
    throw Error(
        "it has no header of features; name the columns x,y,score,orientation,size,d0,...,d127");
  }
  const Columns columns(*header);
  Features features;
  Fields fields;
  for (CsvCursor& rows = header->rows; !rows.at_end();) {
    if (rows.at_comment()) {
      rows.skip_line();
      continue;
    }
    const Index line = rows.line();
    const bool is_closed = rows.read_record(header->separator, fields);
    if (fields.empty() && is_closed) continue;
    if (fields.size() < header->count && rows.at_end()) {
      throw cut_short(
          fmt::format("line {} has {} of {} values", line, fields.size(), header->count));
    }
    try {
      if (fields.size() != header->count) {
        throw Error(fmt::format("{} values stand under {} names; give each column one value",
                                fields.size(), header->count));
      }
      columns.add_row(fields, features);
    } catch (const Error& error) {
      throw Error(fmt::format("line {}: {}", line, error.what()));
    }
  }
  return features;
}

}  // namespace gpuimg
