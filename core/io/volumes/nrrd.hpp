#pragma once

#include "core/io/format.hpp"

namespace gpuimg {

std::unique_ptr<Reader> open_nrrd(const ReadRequest& request);
std::unique_ptr<Writer> create_nrrd(const WriteRequest& request);
std::vector<std::filesystem::path> nrrd_also_written(const std::filesystem::path& path);
std::vector<std::filesystem::path> nrrd_partners(const std::filesystem::path& path);

}  // namespace gpuimg
