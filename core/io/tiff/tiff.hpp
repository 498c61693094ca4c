#pragma once

#include "core/io/format.hpp"

// TIFF and BigTIFF, through libtiff.
namespace gpuimg {

std::unique_ptr<Reader> open_tiff(const ReadRequest& request);
std::unique_ptr<Writer> create_tiff(const WriteRequest& request);
std::vector<std::filesystem::path> tiff_partners(const std::filesystem::path& path);

}  // namespace gpuimg
