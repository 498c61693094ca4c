#pragma once

#include "core/io/volumes/stored_array.hpp"

namespace gpuimg {

StoredArray read_metaimage_header(InputFile& file);

// For little-endian data with the channels first, attached if `data_file` is empty. The text's
// length does not depend on the value of `compressed_bytes`.
std::string format_metaimage_header(const ImageInfo& info, const std::filesystem::path& data_file,
                                    std::optional<Index> compressed_bytes);

}  // namespace gpuimg
