#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace gpuimg {

// How the names of our own hidden files start.
inline constexpr std::string_view own_file_prefix = ".gpuimg-";

// The outputs of one job, written under hidden temporary names beside their final ones. They
// appear together on commit(), and vanish if it never comes, with the folders made for them.
class StagedFiles {
 public:
  struct File {
    std::filesystem::path temporary, target;
  };

  // The temporary names tell which `owner`, the job's main output, they belong to.
  explicit StagedFiles(const std::filesystem::path& owner = {});
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  // Makes the folder and an empty file in it, and returns the name to write to.
  std::filesystem::path stage(const std::filesystem::path& target);
  void stage_text(const std::filesystem::path& target, std::string_view text);
  const std::vector<File>& files() const { return files_; }
  void commit();

  // For a process that is about to end: removes what all threads have staged. From then on, any
  // other thread that touches its staged files stops for good.
  static void abandon_all();
  // Removes from `folders` what a killed run has left of the jobs of these `owners`.
  static void sweep(const std::vector<std::filesystem::path>& folders,
                    const std::vector<std::string>& owners);

 private:
  void remove_all();

  std::string prefix_;
  std::mutex mutex_;
  std::vector<File> files_;
  std::vector<std::filesystem::path> new_folders_;  // Outermost first.
};

}  // namespace gpuimg
