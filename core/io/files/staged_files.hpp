#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace gpuimg {

// How the names of our own hidden files start.
inline constexpr std::string_view own_file_prefix = ".gpuimg-";

// The file that makes a folder a Zarr group or array, or an empty path.
std::filesystem::path zarr_node_file(const std::filesystem::path& folder);
inline bool is_zarr_node(const std::filesystem::path& folder) {
  return !zarr_node_file(folder).empty();
}

// Throws Error unless nothing, a store or an empty folder has this name.
void require_replaceable_store(const std::filesystem::path& target);

// Where a store lies while a newer one takes its place.
std::filesystem::path set_aside(const std::filesystem::path& store);
// Takes a folder of ours away at once, and then removes what it holds.
void discard_folder(const std::filesystem::path& folder, const std::filesystem::path& owner);

// The outputs of one job, written under hidden temporary names beside their final ones. They
// appear together on commit(), and vanish if it never comes, with the folders made for them.
class StagedFiles {
 public:
  struct File {
    std::filesystem::path temporary, target;
    bool is_store = false;
    bool is_lent = false;  // It stays if there is no commit.
  };

  // The temporary names tell which `owner`, the job's main output, they belong to.
  explicit StagedFiles(const std::filesystem::path& owner = {});
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  // Makes the folder and an empty file in it, and returns the name to write to.
  std::filesystem::path stage(const std::filesystem::path& target);
  void stage_text(const std::filesystem::path& target, std::string_view text);
  std::filesystem::path stage_folder(const std::filesystem::path& target) {
    return make_temporary(target, true);
  }
  // The same, where the target can be replaced.
  std::filesystem::path stage_store(const std::filesystem::path& target);
  // Makes stage_store() take a folder that outlasts this run.
  void lend_store(const std::filesystem::path& folder, const std::filesystem::path& target);
  void discard_on_commit(std::filesystem::path folder) { spent_ = std::move(folder); }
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

  std::filesystem::path make_temporary(const std::filesystem::path& target, bool is_store);

  std::filesystem::path owner_, spent_;
  std::string prefix_;
  std::mutex mutex_;
  std::vector<File> files_;
  std::vector<std::filesystem::path> new_folders_;  // Outermost first.
};

}  // namespace gpuimg
