#include "core/io/files/staged_files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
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

// Not made from the target's name, which may already be as long as a name can be.
fs::path temporary_in(const fs::path& folder, const std::string& prefix) {
  thread_local std::mt19937_64 random(std::random_device{}());
  return folder / fmt::format("{}{:016x}.part", prefix, random());
}

// The metadata go first, since a store that lacks chunks would read as zeros.
void remove_temporary(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(fs::symlink_status(path, error))) fs::remove(zarr_node_file(path), error);
  // Other threads may still be adding files, when a signal ends the process.
  for (int tries = 0; tries < 10 && (tries == 0 || error); ++tries) fs::remove_all(path, error);
}

// A folder cannot be renamed over another. The older store stands aside, whole, until the new one
// is in its place.
void move_store(const fs::path& store, const fs::path& target, const fs::path& owner,
                std::error_code& error) {
  require_replaceable_store(target);
  const fs::path aside = set_aside(target);
  std::error_code ignored;
  const bool replaces = fs::exists(fs::symlink_status(target, ignored));
  if (replaces) {
    discard_folder(aside, owner);
    fs::rename(target, aside, error);
    if (error) return;
  }
  fs::rename(store, target, error);
  if (!error) return discard_folder(aside, owner);
  if (replaces) fs::rename(aside, target, ignored);
}

}  // namespace

fs::path zarr_node_file(const fs::path& folder) {
  for (const char* name : {"zarr.json", ".zgroup", ".zarray"}) {
    if (std::error_code ignored; !folder.empty() && fs::exists(folder / name, ignored))
      return folder / name;
  }
  return {};
}

void require_replaceable_store(const fs::path& target) {
  std::error_code error;
  if (fs::is_symlink(target, error))
    throw Error("it is a link, which a new store would replace; name the place that it leads to");
  if (!fs::exists(target, error) || is_zarr_node(target) ||
      (fs::is_directory(target, error) && fs::is_empty(target, error)))
    return;
  throw Error(
      "it exists and is no Zarr store, so it is not replaced; choose another name, or remove it");
}

fs::path set_aside(const fs::path& store) {
  return store.parent_path() / fmt::format("{}old-{}", own_file_prefix, store.filename().string());
}

void discard_folder(const fs::path& folder, const fs::path& owner) {
  const fs::path gone = temporary_in(folder.parent_path(), prefix_for(owner));
  if (std::rename(folder.c_str(), gone.c_str()) == 0) remove_temporary(gone);
}

StagedFiles::StagedFiles(const fs::path& owner) : owner_(owner), prefix_(prefix_for(owner)) {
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
  for (const File& file : files_) {
    if (!file.is_lent) remove_temporary(file.temporary);
  }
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
    std::error_code error;
    for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
         !error && entry != end; entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (name.ends_with(".part") && prefixes.contains(name.substr(0, name.rfind('-') + 1))) {
        remove_temporary(entry->path());
      }
    }
  }
}

fs::path StagedFiles::stage(const fs::path& target) { return make_temporary(target, false); }

fs::path StagedFiles::stage_store(const fs::path& target) {
  require_replaceable_store(target);
  const auto lent = std::ranges::find(files_, target, &File::target);
  return lent != files_.end() ? lent->temporary : stage_folder(target);
}

void StagedFiles::lend_store(const fs::path& folder, const fs::path& target) {
  const std::scoped_lock lock(mutex_);
  files_.push_back({folder, target, true, true});
}

fs::path StagedFiles::make_temporary(const fs::path& target, bool is_store) {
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
      !is_store && fs::exists(status) && !fs::is_regular_file(status)) {
    throw Error("it exists and is no ordinary file; choose another name");
  }
  fs::path temporary = temporary_in(folder, prefix_);
  // A job that fails takes the empty folders that it made with it, perhaps just now.
  for (int tries = 1; is_store ? mkdir(temporary.c_str(), 0777) != 0 : !std::ofstream(temporary);
       ++tries) {
    if (errno != ENOENT || tries == 100) throw unwritable(std::generic_category().message(errno));
    fs::create_directories(folder, error);
  }
  files_.push_back({temporary, target, is_store});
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
    file->is_store ? move_store(file->temporary, file->target, owner_, error)
                   : fs::rename(file->temporary, file->target, error);
    if (!error) continue;
    const std::string cause = error.message();
    for (auto done = files_.rbegin(); done != file; ++done) fs::remove(done->target, error);
    throw Error(
        fmt::format("cannot create {}: {}; choose another name", file->target.string(), cause));
  }
  files_.clear();
  new_folders_.clear();
  if (!spent_.empty()) discard_folder(spent_, owner_);
}

}  // namespace gpuimg
