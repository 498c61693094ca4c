#pragma once

#include "core/io/volumes/stored_array.hpp"

// The headers that may describe a .vol or .raw file.
namespace gpuimg {

struct VolHeaderFile {
  std::filesystem::path path;
  StoredArray (*read)(InputFile&);
};

// Those that exist beside `data`, the one to go by first.
std::vector<VolHeaderFile> vol_header_files(const std::filesystem::path& data);

// Nothing unless the file starts as Mitsuba's grids do.
std::optional<StoredArray> read_mitsuba_header(InputFile& file);

}  // namespace gpuimg
