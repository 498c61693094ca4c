#pragma once

#include <string>
#include <string_view>

#include "core/io/files/file.hpp"

// What OpenImageIO leaves undone in PNG's container.
namespace gpuimg {

inline constexpr Index png_header_end = 33;  // The signature and the IHDR chunk.

// Throws Error if the file ends before its last chunk. libpng would print a line of its own.
void require_whole_png(InputFile& file);

std::string make_png_chunk(std::string_view type, std::string_view data);

}  // namespace gpuimg
