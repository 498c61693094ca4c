#include "core/io/files/staged_files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <random>
#include <unordered_set>

#include "core/io/files/file.hpp"

namespace gpuimg {
namespace fs = std::filesystem;

namespace {

struct Registry {
  std::recursive_mutex mutex;  // Whoever abandons keeps it, and may still write a report.
  std::unordered_set<StagedFiles*> live;
};

Registry& registry() {
  static auto* const instance = new Registry;  // A signal may come while statics are destroyed.
  return *instance;
}

std::string prefix_for(const fs::path& owner) {
  std::error_code ignored;
  return fmt::format("{}{:016x}-", own_file_prefix,
                     std::hash<std::string>{}(fs::absolute(owner, ignored).lexically_normal()));
}

}  // namespace

StagedFiles::StagedFiles(const fs::path& owner) : prefix_(prefix_for(owner)) {
  const std::scoped_lock lock(registry().mutex);
  registry().live.insert(this);
}

StagedFiles::~StagedFiles() {
  {
    const std::scoped_lock lock(mutex_);
    remove_all();
  }
  const std::scoped_lock lock(registry().mutex);
  registry().live.erase(this);
}

void StagedFiles::remove_all() {
  std::error_code ignored;
  for (const File& file : files_) fs::remove(file.temporary, ignored);
  // Only those that are still empty go.
  std::for_each(new_folders_.rbegin(), new_folders_.rend(),
                [](const fs::path& folder) { rmdir(folder.c_str()); });
}

void StagedFiles::abandon_all() {
  registry().mutex.lock();
  for (StagedFiles* files : registry().live) {
    files->mutex_.lock();
    files->remove_all();
  }
}

void StagedFiles::sweep(const std::vector<fs::path>& folders,
                        const std::vector<std::string>& owners) {
  std::unordered_set<std::string> prefixes;
  for (const std::string& owner : owners) prefixes.insert(prefix_for(owner));
  for (const fs::path& folder : folders) {
    std::error_code error, ignored;
    for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
         !error && entry != end; entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (name.ends_with(".part") && prefixes.contains(name.substr(0, name.rfind('-') + 1))) {
        fs::remove(entry->path(), ignored);
      }
    }
  }
}

fs::path StagedFiles::stage(const fs::path& target) {
  const std::scoped_lock lock(mutex_);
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
  if (error && error != std::errc::no_such_file_or_directory) throw unwritable(error.message());
  if (const auto status = fs::status(target, error);
      fs::exists(status) && !fs::is_regular_file(status)) {
    throw Error("it exists and is no ordinary file; choose another name");
  }
  // Not made from the target's name, which may already be as long as a name can be.
  thread_local std::mt19937_64 random(std::random_device{}());
  fs::path temporary = folder / fmt::format("{}{:016x}.part", prefix_, random());
  // A job that fails takes the empty folders that it made with it, perhaps just now.
  for (int tries = 1; !std::ofstream(temporary); ++tries) {
    if (errno != ENOENT || tries == 100) throw unwritable(std::generic_category().message(errno));
    fs::create_directories(folder, error);
  }
  files_.push_back({temporary, target});
  return temporary;
}

void StagedFiles::stage_text(const fs::path& target, std::string_view text) {
  OutputFile file(stage(target));
  file.write_text(0, text);
  file.close();
}

void StagedFiles::commit() {
  const std::scoped_lock lock(mutex_);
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
