#include "core/batch/path_pattern.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/base/text.hpp"
#include "core/io/features/feature_files.hpp"
#include "core/io/image_io.hpp"
#include "core/io/tables/point_table.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// Without the root or "..", which would lead out of the output folder.
fs::path downwards_only(const fs::path& folder) {
  fs::path kept;
  for (const fs::path& part : folder.lexically_normal().relative_path()) {
    if (part != "..") kept /= part;
  }
  return kept;
}

// Never empty or dots alone, which would hide the file or lead out of its folder.
std::string base_of(const std::string& stem) {
  const std::string base = stem.substr(0, stem.rfind('_'));
  return base.find_first_not_of('.') == std::string::npos ? stem : base;
}

// In one pass, so that braces in a file's name stay text. Other braces are part of the path.
std::string expand(std::string_view pattern, const FoundInput& input) {
  const fs::path source = input.as_file();
  // At the start {dir} leads to the input's own folder; further on it mirrors the input tree.
  const fs::path folder = pattern.starts_with("{dir}") ? source.parent_path()
                          : input.folder               ? fs::path(*input.folder)
                                                       : downwards_only(source.parent_path());
  const std::string stem = stem_of(source);
  const std::array<std::pair<std::string_view, std::string>, 4> fields{
      {{"{stem}", stem},
       {"{base}", base_of(stem)},
       {"{name}", source.filename().string()},
       {"{dir}", folder.empty() ? "." : folder.string()}}};
  std::string path;
  while (!pattern.empty()) {
    const auto* const field = std::find_if(fields.begin(), fields.end(), [&](const auto& entry) {
      return pattern.starts_with(entry.first);
    });
    path += field == fields.end() ? pattern.substr(0, 1) : field->second;
    pattern.remove_prefix(field == fields.end() ? 1 : field->first.size());
  }
  return path;
}

// A short word after an opening brace is a slip unless a file or folder has that name.
void refuse_unknown_fields(const std::string& pattern) {
  constexpr std::size_t longest = 32;  // A GUID in braces is longer.
  for (auto open = pattern.find('{'); open != std::string::npos;
       open = pattern.find('{', open + 1)) {
    const auto end = std::min(pattern.find_first_of("{}/", open + 1), pattern.size());
    const std::string field = pattern.substr(open, end - open + (pattern[end] == '}' ? 1 : 0));
    const bool is_word = field.size() <= longest && field.find(',') == std::string::npos;
    if (!is_word || expand(field, {"a"}) != field) continue;
    if (std::error_code ignored; fs::exists(pattern.substr(0, pattern.find('/', open)), ignored))
      continue;
    throw UsageError(fmt::format(
        "{}: {} is no field; use {{stem}}, {{base}}, {{name}} or {{dir}}, or first make the folder "
        "that has braces in its name",
        pattern, field));
  }
}

// plate_A_1_0.zarr for plate.zarr/A/1/0.
fs::path name_of_store(const std::string& path) {
  const auto inside = to_lower(path).rfind(".zarr/");
  if (inside == std::string::npos) return path + ".zarr";
  const fs::path store = path.substr(0, inside + 5);
  return store.parent_path() /
         (stem_of(store) + replace_all(path.substr(inside + 5), "/", "_") + ".zarr");
}

}  // namespace

fs::path FoundInput::as_file() const {
  if (slices.empty() && image_extension(path).empty() && is_store(path)) return name_of_store(path);
  if (slices.empty()) return path + slice_extension;
  const fs::path pattern = path;
  const std::string name = pattern.filename();
  const auto star = name.rfind('*');
  std::string stem(trim(std::string_view(name).substr(0, star), " _-."));
  if (stem.empty()) stem = fs::absolute(pattern).lexically_normal().parent_path().filename();
  return pattern.parent_path() / (stem + name.substr(star + 1));
}

PathPattern::PathPattern(std::string text, std::string extension, bool several_inputs,
                         bool after_name)
    : text_(std::move(text)), extension_(std::move(extension)), after_name_(after_name) {
  if (text_.empty()) throw UsageError("an output's name is empty; give a file or a folder");
  refuse_unknown_fields(text_);
  try {
    refuse_url(text_);
  } catch (const Error& error) {
    throw UsageError(fmt::format("{}: {}", text_, error.what()));
  }
  // A shell's completion ends a store's name with a slash.
  if (text_.ends_with('/') && is_store(text_)) text_.pop_back();
  if (expand(text_, {"a"}) != text_) {
    kind_ = Kind::pattern;
  } else if (text_.ends_with('/') || is_plain_folder(text_) ||
             (several_inputs && !is_store(text_) && image_extension(text_).empty() &&
              !is_table_format(text_) && !is_feature_format(text_) && !text_.ends_with(".json"))) {
    kind_ = Kind::folder;
  } else {
    kind_ = Kind::file;
  }
}

std::string PathPattern::path_for(const FoundInput& input) const {
  if (kind_ == Kind::file) return text_;
  const fs::path source = input.as_file();
  const std::string name =
      (extension_.empty() || after_name_ ? source.filename().string() : stem_of(source)) +
      extension_;
  if (kind_ == Kind::folder) return fs::path(text_) / input.folder.value_or("") / name;
  return expand(text_, input) + (text_.ends_with('/') ? name : "");
}

}  // namespace gpuimg
