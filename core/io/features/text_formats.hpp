#pragma once

#include <filesystem>
#include <string_view>

#include "core/image/features.hpp"

namespace gpuimg {

enum class TextFormat { colmap, lowe, csv };

void write_feature_text(const Features& features, TextFormat format,
                        const std::filesystem::path& path);

// COLMAP's and Lowe's: the count, the descriptor's length, and then numbers between any blanks.
bool starts_like_feature_list(std::string_view text);
Features parse_feature_list(std::string_view text, TextFormat format);

bool starts_like_feature_csv(std::string_view text);
Features parse_feature_csv(std::string_view text);

}  // namespace gpuimg
