#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/batch/path_pattern.hpp"
#include "core/image/extent.hpp"
#include "core/io/image_io.hpp"

namespace gpuimg {

struct FoundInputs {
  struct Failure {
    std::string path, error;
  };
  std::vector<FoundInput> files;         // As named; a folder's in sorted order.
  std::vector<Failure> failures;         // Folders that cannot be listed, or hold no image.
  std::vector<std::string> passed_over;  // Hidden files and unknown kinds in folders.
  std::vector<std::string> warnings;     // Each starts with its file or folder.
  bool from_folders = false;
};

struct FolderRules {
  bool recursive = false;
  // With `stack`, the images in a folder are the slices of one volume, and so are the single planes
  // that are named in one folder.
  ReadOptions read;
  // Which of a folder's files are inputs; by default its images.
  std::function<bool(const std::filesystem::path&)> is_input;
};

// Each data set once, without its partner files. A named file that is missing stays in the list,
// and fails when it is opened. `outputs` are folders not to descend into.
FoundInputs find_inputs(const std::vector<std::string>& paths, const FolderRules& rules,
                        const std::vector<std::string>& outputs = {});

}  // namespace gpuimg
