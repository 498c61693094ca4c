#include "core/batch/output_guard.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "core/base/text.hpp"
#include "core/io/image_io.hpp"
#include "core/io/limits.hpp"
#include "core/io/slices.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

UsageError shared_output(const fs::path& file, const std::string& one, const std::string& other) {
  return UsageError{fmt::format(
      "{}: both {} and {} would be written here; give a folder or a pattern with {{name}}, or "
      "name the inputs' common folder with -r",
      file.string(), one, other)};
}

// The folders above `path` that are named as stores.
std::vector<std::string> stores_round(const std::string& path) {
  std::vector<std::string> stores;
  const std::string lower = to_lower(path);
  for (auto at = lower.find(".zarr/"); at != std::string::npos; at = lower.find(".zarr/", at + 1))
    stores.push_back(path.substr(0, at + 5));
  return stores;
}

// Those of its values, since its files may be millions.
std::int64_t bytes_in_store(const fs::path& path) {
  try {
    return stored_bytes(open_reader(path, {}, [](const std::string&) {})->info());
  } catch (const Error&) {
    return 0;
  }
}

}  // namespace

std::int64_t OutputGuard::add_input(const fs::path& path) {
  std::int64_t bytes = add_file(path);
  for (const std::string& store : stores_round(resolved(path))) add_file(store);
  if (is_store(path)) {
    add_file(zarr_node_file(path));
    return bytes_in_store(path);
  }
  const std::vector<fs::path> partners = partners_of(path);
  if (std::error_code ignored; fs::is_directory(path, ignored)) return add_slices(partners);
  for (const fs::path& file : partners) bytes += add_file(file);
  return bytes;
}

std::int64_t OutputGuard::add_slices(const std::vector<fs::path>& slices) {
  std::int64_t bytes = 0;
  for (const fs::path& slice : slices) {
    bytes += add_file(slice);
    // Only formats that come in pairs are asked, as a TIFF would have to be opened and parsed.
    if (files_written_for(slice).size() == 1) continue;
    for (const fs::path& partner : partners_of(slice)) add_file(partner);
  }
  return bytes;
}

std::int64_t OutputGuard::add_file(const fs::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return 0;
  inputs_.emplace(status.st_dev, status.st_ino);
  return S_ISREG(status.st_mode) ? status.st_size : 0;
}

void OutputGuard::add_output(const fs::path& path, const std::string& source) {
  const auto files = image_extension(path).empty() ? std::vector{path} : files_written_for(path);
  for (const fs::path& file : files) {
    refuse_input(file);
    const std::string place = resolved(file);
    if (const auto [entry, is_new] = sources_.emplace(place, source); !is_new)
      throw shared_output(file, entry->second, source);
    // A store is replaced with all that is in it.
    std::vector<std::string> stores = stores_round(place);
    in_stores_.insert(stores.begin(), stores.end());
    stores.push_back(place);
    for (const std::string& store : stores) {
      if (in_stores_.contains(store) && sources_.contains(store))
        throw UsageError(store +
                         ": another output would lie inside this store; put that one beside it");
    }
    const std::string first = first_slice_like(place);
    if (first.empty()) continue;
    if (sliced_.contains(first)) throw shared_output(file, sliced_[first], source);
    numbered_.emplace(first, source);
  }
}

void OutputGuard::add_sliced_output(const fs::path& path, const std::string& source) {
  for (const fs::path& first : files_written_for(slice_path(path, 0, 1))) {
    const fs::path place = resolved(first);
    if (numbered_.contains(place)) throw shared_output(first, numbered_[place], source);
    sliced_.emplace(place, source);
    std::error_code error;
    for (fs::directory_iterator entry(place.parent_path(), error), end; !error && entry != end;
         entry.increment(error)) {
      if (first_slice_like(entry->path()) == place)
        refuse_input(first.parent_path() / entry->path().filename());
    }
  }
}

void OutputGuard::refuse_input(const fs::path& file) {
  struct stat status {};
  if (stat(resolved(file).c_str(), &status) != 0 ||
      !inputs_.contains({status.st_dev, status.st_ino}))
    return;
  throw UsageError(fmt::format(
      "{}: this output would replace an input; write to another name or folder, or keep "
      "earlier results out of the inputs",
      file.string()));
}

std::string OutputGuard::resolved(const fs::path& path) {
  const auto [entry, is_new] = folders_.try_emplace(path.parent_path());
  if (is_new) {
    std::error_code error;
    const fs::path folder = fs::absolute(path, error).parent_path();
    const fs::path real = fs::weakly_canonical(folder, error);
    entry->second = error ? folder : real;
  }
  return (entry->second / path.filename()).lexically_normal();
}

}  // namespace gpuimg
