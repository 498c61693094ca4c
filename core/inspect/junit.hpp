#pragma once

#include "core/inspect/regression.hpp"

namespace gpuimg {

void write_junit(const std::vector<Case>& cases, const std::filesystem::path& path);

}  // namespace gpuimg
