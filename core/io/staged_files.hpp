#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace gpuimg {

// The outputs of one job, written under hidden temporary names beside their final ones. They
// appear together on commit(), and vanish if it never comes, with the folders made for them.
class StagedFiles {
 public:
  StagedFiles() = default;
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  // Makes the folder and an empty file in it, and returns the name to write to.
  std::filesystem::path stage(const std::filesystem::path& target);
  void stage_text(const std::filesystem::path& target, std::string_view text);
  void commit();

 private:
  struct File {
    std::filesystem::path temporary, target;
  };
  std::vector<File> files_;
  std::vector<std::filesystem::path> new_folders_;  // Outermost first.
};

}  // namespace gpuimg
