#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/io/raw_array.hpp"

namespace gpuimg {

struct NrrdHeader {
  ImageInfo info;
  std::vector<Axis> axes;  // The fastest first.
  bool big_endian = false;
  std::string encoding;
  Index line_skip = 0;
  Index byte_skip = 0;  // -1 says that the data end the file.
};

// Reads up to the first empty line. Throws Error with a cause only: the remedy depends on whether
// the header is a file of its own.
NrrdHeader parse_nrrd_header(std::string_view text);

// Describes raw little-endian data in `data_file`, in the order of Axis.
std::string format_nrrd_header(const ImageInfo& info, std::string_view data_file);

}  // namespace gpuimg
