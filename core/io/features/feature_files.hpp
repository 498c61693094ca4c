#pragma once

#include <filesystem>

#include "core/image/features.hpp"
#include "core/io/files/staged_files.hpp"

// COLMAP's .txt, Lowe's .key, .npz and .csv. Errors do not name the file.
namespace gpuimg {

// By the extension alone.
bool is_feature_format(const std::filesystem::path& path);

// By the extension and the file's start, so a damaged file may still count. Never throws.
bool holds_features(const std::filesystem::path& path);

// The rows keep their order. Scores are 0 where the file has none.
Features read_features(const std::filesystem::path& path);

void write_features(const Features& features, const std::filesystem::path& target,
                    StagedFiles& files);

}  // namespace gpuimg
