#pragma once

#include <filesystem>
#include <vector>

#include "core/inspect/case.hpp"

namespace gpuimg {

void write_junit(const std::vector<Case>& cases, const std::filesystem::path& path);

}  // namespace gpuimg
