#pragma once

#include <string>
#include <vector>

namespace gpuimg {

// The names in a file, or on stdin for "-": one a line, or each ended by NUL as from `find
// -print0`. Throws UsageError.
std::vector<std::string> read_input_list(const std::string& path);

}  // namespace gpuimg
