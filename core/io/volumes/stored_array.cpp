#include "core/io/volumes/stored_array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/io/files/bytes.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// Nothing unless `value` is like "slice%03d.raw 1 40 1", where the axes in each file may follow.
std::optional<DataFiles> expand_pattern(std::string_view value, std::optional<Index> slices) {
  auto words = words_of(value);
  std::vector<Index> range;
  for (; words.size() > 1 && range.size() < 4 && parse_number<int>(words.back());
       words.pop_back()) {
    range.insert(range.begin(), parse_number<int>(words.back()).value_or(0));
  }
  if (slices && range.size() < 2) {
    const Index first = range.empty() ? 1 : range[0];
    range = {first, first + *slices - 1, 1};
  }
  if (range.size() == 2 && slices == range[1] - range[0] + 1) range.push_back(1);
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
  DataFiles files{.pattern = std::string(value),
                  .axes_in_each = range.size() > 3 ? static_cast<int>(range[3]) : 0};
  for (Index i = 0; i < count; ++i) {
    const Index number = range[0] + i * range[2];
    files.names.push_back(fmt::format(
        "{}{}{}", pattern.substr(0, percent),
        zeros ? fmt::format("{:0{}}", number, width) : fmt::format("{:{}}", number, width),
        pattern.substr(letter + 1)));
  }
  return files;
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
std::string parse_values(InputFile& file, Index offset, PixelType type, Index bytes,
                         const Warn& warn) {
  if (file.size() > max_header_bytes) {
    throw Error("values stored as text are over the limit of 64 MiB; export them as raw data");
  }
  const std::string text = file.read_text(offset, file.size() - offset);
  constexpr std::string_view separators = " \t\r\n\v\f,";
  std::string values;
  std::size_t end = 0;
  while (std::ssize(values) < bytes) {
    const auto begin = text.find_first_not_of(separators, end);
    if (begin == text.npos) throw damaged_file("the file is truncated: it has too few values");
    end = text.find_first_of(separators, begin);
    append_value(std::string_view(text).substr(begin, end - begin), type, values);
  }
  const auto spare = text.find_first_not_of(separators, end);
  if (spare == text.npos) return values;
  if (text.find(',') != text.npos) {
    throw Error(
        "it has more values than its header counts; a comma parts two values, so write 1.25 and "
        "not 1,25");
  }
  warn_of_spare_bytes(static_cast<Index>(text.size() - spare), warn);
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
  } else if (array.encoding == Encoding::text) {
    throw Error("text cannot be found from the file's end; give the bytes to skip");
  }
  if (array.data_files.names.empty() && !skips) {
    offset += stray_line_ends(*file, offset, array.encoding, bytes);
  }
  if (array.encoding == Encoding::text) {
    return {
        std::make_shared<MemorySource>(parse_values(*file, offset, array.info.type, bytes, warn))};
  }
  if (array.encoding == Encoding::deflate) {
    const Index skip = array.byte_skip < 0 ? std::max<Index>(inflated_size(file, offset) - bytes, 0)
                                           : array.inflated_skip;
    return {make_inflating_source(file, offset, skip + bytes, warn), skip};
  }
  require_data(*file, offset, bytes, warn);
  return {file, offset};
}

Part open_data_file(const InputFile& header, const fs::path& path, const StoredArray& array,
                    Index bytes, const Warn& warn) {
  const std::string prefix = fmt::format("its data file {}: ", path.filename().string());
  try {
    return open_part(header.open_partner(path), array, bytes,
                     [prefix, warn](const std::string& text) { warn(prefix + text); });
  } catch (const OutOfMemory&) {
    throw;  // The job may yet succeed alone.
  } catch (const Error& error) {
    throw Error(prefix + error.what());
  }
}

// Files of equal content size as one array. Only one is open at a time: there may be thousands.
class JoinedFiles final : public ByteSource {
 public:
  JoinedFiles(std::shared_ptr<InputFile> header, std::vector<fs::path> paths, StoredArray array,
              Index bytes, Warn warn)
      : header_(std::move(header)),
        paths_(std::move(paths)),
        array_(std::move(array)),
        part_bytes_(bytes / std::ssize(paths_)),
        warn_(std::move(warn)) {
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

  bool is_random_access() const override { return array_.encoding == Encoding::raw; }

 private:
  void select(Index index) {
    if (index == selected_) return;
    // Files that are too long are mostly all so, and one warning speaks for them.
    part_ = open_data_file(*header_, paths_.at(index), array_, part_bytes_,
                           [this](const std::string& text) {
                             if (!std::exchange(has_warned_, true)) warn_(text);
                           });
    selected_ = index;
  }

  std::shared_ptr<InputFile> header_;
  std::vector<fs::path> paths_;
  StoredArray array_;
  Index part_bytes_;
  Warn warn_;
  bool has_warned_ = false;
  Index selected_ = -1;
  Part part_;
};

}  // namespace

Index DataFiles::most_for(std::span<const Index> sizes) const {
  const Index all_but_last = std::ssize(sizes) - 1;
  const Index inside =
      axes_in_each > 0 ? std::min<Index>(axes_in_each, all_but_last) : all_but_last;
  return std::accumulate(sizes.begin() + inside, sizes.end(), Index{1}, std::multiplies());
}

DataFiles parse_data_files(std::string_view value, HeaderLines& lines,
                           std::optional<Index> slices) {
  const auto words = words_of(value);
  const bool is_list = !words.empty() && words[0] == "LIST" &&
                       (words.size() == 1 || (words.size() == 2 && words[1].size() <= 2));
  if (!is_list && !words.empty()) {
    return expand_pattern(value, slices).value_or(DataFiles{.names = {std::string(value)}});
  }
  DataFiles files;
  if (is_list) files.names = lines.rest();
  if (files.names.empty()) throw Error("the header names no data file; add its name");
  // "LIST 2" in NRRD, and "LIST 2D" in MetaImage.
  if (words.size() == 2) files.axes_in_each = parse_number<int>(words[1].substr(0, 1)).value_or(0);
  return files;
}

std::vector<fs::path> data_files_of(const fs::path& header, const StoredArray& array) {
  const DataFiles& files = array.data_files;
  const fs::path folder = header.parent_path();
  // A downloaded my%20data.raw only looks like a pattern.
  if (std::error_code ignored;
      !files.pattern.empty() && fs::exists(folder / files.pattern, ignored)) {
    return {folder / files.pattern};
  }
  std::vector<fs::path> paths;
  paths.reserve(files.names.size());
  for (const std::string& name : files.names) paths.push_back(folder / name);
  return paths;
}

std::unique_ptr<Reader> open_stored_array(const ReadRequest& request, const StoredArray& array) {
  const Index bytes = stored_bytes(array.info);
  std::ranges::for_each(array.warnings, request.warn);
  auto paths = data_files_of(request.path, array);
  if (std::ssize(paths) > array.most_data_files) {
    request.warn(fmt::format(
        "the header names {} data files, but its sizes take only the first {}; check the sizes",
        paths.size(), array.most_data_files));
    paths.resize(array.most_data_files);
  } else if (!paths.empty() && array.most_data_files % std::ssize(paths) != 0) {
    throw Error(
        fmt::format("the header names {} data files, but its sizes take {}; mend the header",
                    paths.size(), array.most_data_files));
  }
  const Part part =
      paths.empty() ? open_part(request.file, array, bytes, request.warn)
      : paths.size() == 1
          ? open_data_file(*request.file, paths[0], array, bytes, request.warn)
          : Part{std::make_shared<JoinedFiles>(request.file, paths, array, bytes, request.warn)};
  RawLayout layout = RawLayout::dense(array.info, array.axes);
  layout.offset = part.offset;
  layout.big_endian = array.big_endian && array.encoding != Encoding::text;
  return make_raw_reader(part.source, array.info, layout);
}

}  // namespace gpuimg
