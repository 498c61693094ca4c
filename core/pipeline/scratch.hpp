#pragma once

#include <filesystem>

#include "core/ops/operation.hpp"

namespace gpuimg {

// In host memory while `spare_bytes` allows it, which it then lowers; else a file in `folder`.
std::unique_ptr<Scratch> make_scratch(Index bytes, Index& spare_bytes, MemoryPool& host,
                                      const std::filesystem::path& folder);

}  // namespace gpuimg
