#pragma once

#include "core/io/format.hpp"

namespace gpuimg {

std::unique_ptr<Reader> open_metaimage(const ReadRequest& request);
std::unique_ptr<Writer> create_metaimage(const WriteRequest& request);
std::vector<std::filesystem::path> metaimage_also_written(const std::filesystem::path& path);
std::vector<std::filesystem::path> metaimage_partners(const std::filesystem::path& path);

}  // namespace gpuimg
