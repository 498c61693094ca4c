#pragma once

#include <filesystem>
#include <vector>

#include "core/pipeline/path_pattern.hpp"

namespace gpuimg {

// The .csv point tables and the feature files in a tree, without hidden ones. A folder that cannot
// be listed is skipped.
std::vector<InputFile> find_tables(const std::filesystem::path& folder);

}  // namespace gpuimg
