#include "core/io/features/feature_files.hpp"

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/io/features/npz.hpp"
#include "core/io/features/text_formats.hpp"
#include "core/io/files/text_file.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

bool is_npz(const fs::path& path) { return to_lower(path.extension().string()) == ".npz"; }

std::optional<TextFormat> find_text_format(const fs::path& path) {
  const std::string extension = to_lower(path.extension().string());
  if (extension == ".txt") return TextFormat::colmap;
  if (extension == ".key") return TextFormat::lowe;
  if (extension == ".csv") return TextFormat::csv;
  return std::nullopt;
}

TextFormat text_format(const fs::path& path) {
  if (const auto format = find_text_format(path)) return *format;
  throw Error("it is not named as a feature file; end the name in .txt, .key, .npz or .csv");
}

}  // namespace

bool is_feature_format(const fs::path& path) { return is_npz(path) || find_text_format(path); }

bool holds_features(const fs::path& path) {
  try {
    if (is_npz(path)) return npz_has_descriptors(path);
    const TextFormat format = text_format(path);
    const std::string start = read_plain_text(path, 1 << 16);
    return format == TextFormat::csv ? starts_like_feature_csv(start)
                                     : starts_like_feature_list(start);
  } catch (const Error&) {
    return false;
  }
}

Features read_features(const fs::path& path) {
  if (is_npz(path)) return read_feature_npz(path);
  const TextFormat format = text_format(path);
  const std::string text = read_plain_text(path);
  return format == TextFormat::csv ? parse_feature_csv(text) : parse_feature_list(text, format);
}

void write_features(const Features& features, const fs::path& target, StagedFiles& files) {
  if (is_npz(target)) return write_feature_npz(features, files.stage(target));
  write_feature_text(features, text_format(target), files.stage(target));
}

}  // namespace gpuimg
