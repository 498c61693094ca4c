#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gpuimg {

struct FoundInput {
  std::string path;
  // For a file found in a folder, its place below that one. An output folder mirrors it.
  std::optional<std::string> folder;
  std::string slice_extension;  // Set where `path` is a folder of slices.
  // Set for slices that were named one by one. `path` then only stands for them, as in a/z*.tif.
  std::vector<std::filesystem::path> slices;

  // A volume of slices is named like a file of their format: after their folder, or after what the
  // names of `slices` start with.
  std::filesystem::path as_file() const;
};

// Where a file that belongs to each input lies: one file, a folder, or a pattern with {stem},
// {base}, {name} and {dir}.
class PathPattern {
 public:
  // `extension` names files in a folder; empty keeps each input's. Throws UsageError, also for
  // a mistyped field.
  // With `after_name` it follows the input's own extension, as in a.jpg.txt.
  PathPattern(std::string text, std::string extension, bool several_inputs,
              bool after_name = false);

  bool is_folder() const { return kind_ == Kind::folder; }
  const std::string& text() const { return text_; }
  std::string path_for(const FoundInput& input) const;

 private:
  enum class Kind { file, folder, pattern };
  std::string text_, extension_;
  bool after_name_;
  Kind kind_;
};

}  // namespace gpuimg
