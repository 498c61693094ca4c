#include "core/io/volumes/stored_array.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/io/memory_source.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// Nothing unless `value` is like "slice%03d.raw 1 40 1", where one more number may follow.
std::optional<std::vector<std::string>> expand_pattern(std::string_view value) {
  auto words = words_of(value);
  std::vector<Index> range;
  for (; words.size() > 1 && range.size() < 4 && parse_number<int>(words.back());
       words.pop_back()) {
    range.insert(range.begin(), parse_number<int>(words.back()).value_or(0));
  }
  if (range.size() < 3) return std::nullopt;
  const std::string_view pattern(value.data(), words.back().data() + words.back().size());
  const auto percent = pattern.find('%');
  const auto letter = pattern.find_first_not_of("0123456789.", percent + 1);
  if (percent == pattern.npos || letter == pattern.npos || pattern[letter] != 'd') {
    return std::nullopt;
  }
  const std::string_view flags = pattern.substr(percent + 1, letter - percent - 1);
  const int width = parse_number<std::uint8_t>(flags.substr(flags.find('.') + 1)).value_or(0);
  const bool zeros = flags.starts_with('0') || flags.starts_with('.');
  const Index count = range[2] == 0 ? 0 : (range[1] - range[0]) / range[2] + 1;
  if (count < 1 || count > max_pages || count * std::ssize(pattern) > max_header_bytes) {
    throw Error(
        fmt::format("\"{}\" names no data files, or too many; mend the header", excerpt(value)));
  }
  std::vector<std::string> names;
  for (Index i = 0; i < count; ++i) {
    const Index number = range[0] + i * range[2];
    names.push_back(fmt::format(
        "{}{}{}", pattern.substr(0, percent),
        zeros ? fmt::format("{:0{}}", number, width) : fmt::format("{:{}}", number, width),
        pattern.substr(letter + 1)));
  }
  return names;
}

void append_value(std::string_view word, PixelType type, std::string& values) {
  visit_type_with<float>(type, [&](auto zero) {
    const auto value = parse_number<decltype(zero)>(word);
    if (!value || type == PixelType::f16) {
      throw damaged_file(fmt::format("\"{}\" is no {} value", excerpt(word), name_of(type)));
    }
    values.append(reinterpret_cast<const char*>(&*value), sizeof zero);
  });
}

// Numbers written as text, in the machine's byte order.
std::string parse_values(InputFile& file, Index offset, PixelType type, Index bytes) {
  if (file.size() > max_header_bytes) {
    throw Error("values stored as text are over the limit of 64 MiB; export them as raw data");
  }
  const std::string text = file.read_text(offset, file.size() - offset);
  constexpr std::string_view separators = " \t\r\n\v\f,";
  std::string values;
  for (std::size_t end = 0; std::ssize(values) < bytes;) {
    const auto begin = text.find_first_not_of(separators, end);
    if (begin == text.npos) throw damaged_file("the file is truncated: it has too few values");
    end = text.find_first_of(separators, begin);
    append_value(std::string_view(text).substr(begin, end - begin), type, values);
  }
  return values;
}

// The array's bytes in one file.
struct Part {
  std::shared_ptr<ByteSource> source;
  Index offset = 0;
};

Index after_lines(InputFile& file, Index offset, Index lines) {
  while (lines > 0) {
    const Index count = std::min<Index>(file.size() - offset, 65536);
    if (count == 0 || offset > max_header_bytes) {
      throw damaged_file("the file has fewer lines than its header skips");
    }
    for (const char letter : file.read_text(offset, count)) {
      ++offset;
      if (letter == '\n' && --lines == 0) break;
    }
  }
  return offset;
}

Index line_ends_at(InputFile& file, Index offset) {
  const std::string text = file.read_text(offset, std::min<Index>(file.size() - offset, 256));
  return static_cast<Index>(std::min(text.find_first_not_of("\r\n"), text.size()));
}

// Raw values may look like line ends, so empty lines before them go only if the size proves it.
Index stray_line_ends(InputFile& file, Index offset, Encoding encoding, Index bytes) {
  const Index found = line_ends_at(file, offset), spare = file.size() - offset - bytes;
  if (encoding != Encoding::raw) return found;
  if (spare <= 0 || found < spare || file.read_text(offset + spare - 1, 1) != "\n") return 0;
  if (file.read_text(file.size() - 1, 1) != "\n") return spare;
  throw Error(
      "line ends stand both before and after the data, so their start is unclear; remove the "
      "extra ones");
}

Part open_part(const std::shared_ptr<InputFile>& file, const StoredArray& array, Index bytes,
               const Warn& warn) {
  Index offset = after_lines(*file, array.header_bytes, array.line_skip);
  const bool skips = array.line_skip != 0 || array.byte_skip != 0;
  if (array.byte_skip >= 0) {
    file->require(offset, array.byte_skip);
    offset += array.byte_skip;
  } else if (array.encoding == Encoding::raw) {
    offset = std::max(offset, file->size() - bytes);
  } else {
    throw Error("only raw data can be found from the file's end; give the bytes to skip");
  }
  if (array.data_files.empty() && !skips) {
    offset += stray_line_ends(*file, offset, array.encoding, bytes);
  }
  if (array.encoding == Encoding::text) {
    return {std::make_shared<MemorySource>(parse_values(*file, offset, array.info.type, bytes))};
  }
  if (array.encoding == Encoding::deflate) {
    return {make_inflating_source(file, offset, array.inflated_skip + bytes), array.inflated_skip};
  }
  file->require(offset, bytes);
  if (const Index spare = file->size() - offset - bytes; spare > 0 && !skips && warn) {
    warn(fmt::format("{} bytes after the data are ignored; check the header's sizes and type",
                     spare));
  }
  return {file, offset};
}

Part open_data_file(const fs::path& path, const StoredArray& array, Index bytes, const Warn& warn) {
  try {
    return open_part(std::make_shared<InputFile>(path), array, bytes, warn);
  } catch (const Error& error) {
    throw Error(fmt::format("its data file {}: {}", path.filename().string(), error.what()));
  }
}

// Files of equal content size as one array. Only one is open at a time: there may be thousands.
class JoinedFiles final : public ByteSource {
 public:
  JoinedFiles(std::vector<fs::path> paths, StoredArray array, Index bytes)
      : paths_(std::move(paths)),
        array_(std::move(array)),
        part_bytes_(bytes / std::ssize(paths_)) {
    const Index rows =
        bytes / size_of(array_.info.type) / size_along(array_.info, array_.axes.at(0));
    if (rows % std::ssize(paths_) != 0) {
      throw Error(fmt::format("{} data files do not fit the image's sizes; mend the header",
                              paths_.size()));
    }
    for (Index index = 0; index < std::ssize(paths_); ++index) select(index);
  }

  void read(Index offset, std::byte* out, Index count) override {
    for (Index done = 0; done < count;) {
      select((offset + done) / part_bytes_);
      const Index within = (offset + done) % part_bytes_;
      const Index piece = std::min(count - done, part_bytes_ - within);
      part_.source->read(part_.offset + within, out + done, piece);
      done += piece;
    }
  }

 private:
  void select(Index index) {
    if (index != selected_) part_ = open_data_file(paths_.at(index), array_, part_bytes_, {});
    selected_ = index;
  }

  std::vector<fs::path> paths_;
  StoredArray array_;
  Index part_bytes_;
  Index selected_ = -1;
  Part part_;
};

}  // namespace

std::vector<std::string> data_file_names(std::string_view value, HeaderLines& lines) {
  const auto words = words_of(value);
  const bool is_list = !words.empty() && words[0] == "LIST" &&
                       (words.size() == 1 || (words.size() == 2 && words[1].size() <= 2));
  if (!is_list && !words.empty()) {
    return expand_pattern(value).value_or(std::vector{std::string(value)});
  }
  std::vector<std::string> names = is_list ? lines.rest() : std::vector<std::string>{};
  if (names.empty()) throw Error("the header names no data file; add its name");
  return names;
}

std::vector<fs::path> data_files_of(const fs::path& header, const StoredArray& array) {
  std::vector<fs::path> paths;
  paths.reserve(array.data_files.size());
  for (const std::string& name : array.data_files) paths.push_back(header.parent_path() / name);
  return paths;
}

std::unique_ptr<Reader> open_stored_array(const ReadRequest& request, const StoredArray& array) {
  const Index bytes = stored_bytes(array.info);
  const auto paths = data_files_of(request.path, array);
  const Part part = paths.empty()       ? open_part(request.file, array, bytes, request.warn)
                    : paths.size() == 1 ? open_data_file(paths[0], array, bytes, request.warn)
                                        : Part{std::make_shared<JoinedFiles>(paths, array, bytes)};
  RawLayout layout = RawLayout::dense(array.info, array.axes);
  layout.offset = part.offset;
  layout.big_endian = array.big_endian && array.encoding != Encoding::text;
  return make_raw_reader(part.source, array.info, layout);
}

}  // namespace gpuimg
