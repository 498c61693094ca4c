#include "core/io/staged_files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <random>

#include "core/io/file.hpp"

namespace gpuimg {
namespace fs = std::filesystem;

StagedFiles::~StagedFiles() {
  std::error_code ignored;
  for (const File& file : files_) fs::remove(file.temporary, ignored);
  // Only those that are still empty go.
  std::for_each(new_folders_.rbegin(), new_folders_.rend(),
                [](const fs::path& folder) { rmdir(folder.c_str()); });
}

fs::path StagedFiles::stage(const fs::path& target) {
  const fs::path folder = target.has_parent_path() ? target.parent_path() : ".";
  const auto unwritable = [&](const std::string& cause) {
    return Error(fmt::format("cannot write in the folder {}: {}; choose a folder you may write in",
                             folder.string(), cause));
  };
  std::error_code error;
  const auto known = std::ssize(new_folders_);
  for (fs::path above = folder; above.has_relative_path() && !fs::exists(above, error);
       above = above.parent_path()) {
    new_folders_.insert(new_folders_.begin() + known, above);
  }
  fs::create_directories(folder, error);
  if (error) throw unwritable(error.message());
  if (const auto status = fs::status(target, error);
      fs::exists(status) && !fs::is_regular_file(status)) {
    throw Error("it exists and is no ordinary file; choose another name");
  }
  // Not made from the target's name, which may already be as long as a name can be.
  fs::path temporary =
      folder / fmt::format(".gpuimg-{}-{:08x}.part", getpid(), std::random_device{}());
  if (!std::ofstream(temporary) && errno == ENOENT) {
    fs::create_directories(folder, error);  // Another process failed, and took its folder with it.
  }
  if (!std::ofstream(temporary)) throw unwritable(std::strerror(errno));
  files_.push_back({temporary, target});
  return temporary;
}

void StagedFiles::stage_text(const fs::path& target, std::string_view text) {
  OutputFile file(stage(target));
  file.write_text(0, text);
  file.close();
}

void StagedFiles::commit() {
  // The first file staged is the main one. It comes last, so whoever sees it finds its partners.
  for (auto file = files_.rbegin(); file != files_.rend(); ++file) {
    std::error_code error;
    fs::rename(file->temporary, file->target, error);
    if (!error) continue;
    const std::string cause = error.message();
    for (auto done = files_.rbegin(); done != file; ++done) fs::remove(done->target, error);
    throw Error(
        fmt::format("cannot create {}: {}; choose another name", file->target.string(), cause));
  }
  files_.clear();
  new_folders_.clear();
}

}  // namespace gpuimg
