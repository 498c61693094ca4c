#pragma once

#include <filesystem>
#include <limits>
#include <string>

#include "core/image/extent.hpp"

namespace gpuimg {

// Decodes UTF-16 that has its byte-order mark, and leaves other bytes alone. Throws Error.
std::string as_utf8(std::string bytes);

// A UTF-8 or UTF-16 file, or its start, as plain_text() leaves it. Throws Error.
std::string read_plain_text(const std::filesystem::path& path,
                            Index most_bytes = std::numeric_limits<Index>::max());

}  // namespace gpuimg
