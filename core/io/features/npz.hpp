#pragma once

#include <filesystem>

#include "core/image/features.hpp"

// Features as NumPy arrays in a zip archive. These throw Error.
namespace gpuimg {

bool npz_has_descriptors(const std::filesystem::path& path);
Features read_feature_npz(const std::filesystem::path& path);
void write_feature_npz(const Features& features, const std::filesystem::path& path);

}  // namespace gpuimg
