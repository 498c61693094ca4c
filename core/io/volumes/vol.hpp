#pragma once

#include "core/io/format.hpp"

namespace gpuimg {

std::unique_ptr<Reader> open_vol(const ReadRequest& request);
std::unique_ptr<Writer> create_vol(const WriteRequest& request);
std::vector<std::filesystem::path> vol_also_written(const std::filesystem::path& path);
std::vector<std::filesystem::path> vol_partners(const std::filesystem::path& path);

}  // namespace gpuimg
