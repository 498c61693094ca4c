#pragma once

#include <functional>
#include <span>

#include "core/io/files/deflate.hpp"
#include "core/io/format.hpp"
#include "core/io/raw_array.hpp"
#include "core/io/volumes/header_fields.hpp"

// The values behind a text header: attached or in other files; raw, deflated or as text.
namespace gpuimg {

enum class Encoding { raw, deflate, text };

// The files that hold equal parts of an array.
struct DataFiles {
  std::vector<std::string> names;  // None if the data are attached.
  std::string pattern;             // What the names were made from. A file of that very name wins.
  int axes_in_each = 0;            // 0 where the header does not say.

  // How many files an array with these sizes takes at most. The sizes must be within the limits.
  Index most_for(std::span<const Index> sizes) const;
};

struct StoredArray {
  ImageInfo info;
  std::vector<Axis> axes;  // The fastest first.
  bool big_endian = false;
  Encoding encoding = Encoding::raw;
  DataFiles data_files;
  Index most_data_files = 1;
  Index header_bytes = 0;
  // Skipped in this order, in each file.
  Index line_skip = 0;
  Index byte_skip = 0;  // -1 says that the data end the file, or its compressed stream.
  Index inflated_skip = 0;
  std::vector<std::string> warnings;  // About the header, for whoever opens the array.
};

// The files that `value` stands for: itself, "LIST" and the rest of `lines`, or a printf pattern
// with first, last and step. Given the number of `slices`, a pattern needs no range.
DataFiles parse_data_files(std::string_view value, HeaderLines& lines,
                           std::optional<Index> slices = std::nullopt);
std::vector<std::filesystem::path> data_files_of(const std::filesystem::path& header,
                                                 const StoredArray& array);
std::unique_ptr<Reader> open_stored_array(const ReadRequest& request, const StoredArray& array);

// Where the data of a detached header are written.
std::filesystem::path data_file_for(const std::filesystem::path& header,
                                    std::string_view extension);
// How a header beside `data_file` must spell it.
std::string data_file_entry(const std::filesystem::path& data_file);

// Makes a header, of the same length whatever the number of bytes that the data take.
using HeaderMaker = std::function<std::string(Index data_bytes)>;

// Channels go first. An empty `data_file` attaches the data; `wrapping` is for compressed ones.
std::unique_ptr<Writer> create_stored_array(const WriteRequest& request,
                                            const std::filesystem::path& data_file,
                                            Wrapping wrapping, HeaderMaker make_header);

}  // namespace gpuimg
