#pragma once

#include "core/io/format.hpp"

// Headerless arrays, described by options or by a detached NRRD header.
namespace gpuimg {

std::unique_ptr<Reader> open_vol(const ReadRequest& request);
std::unique_ptr<Writer> create_vol(const WriteRequest& request);
std::filesystem::path vol_header_path(const std::filesystem::path& data);

}  // namespace gpuimg
