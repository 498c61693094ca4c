#include "core/batch/find_inputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>

#include "core/base/parallel.hpp"
#include "core/io/image_io.hpp"
#include "core/io/slices.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// Ending in the folder's own name, which "a/" and "." do not.
fs::path with_name(const fs::path& folder) {
  const fs::path bare = folder.has_filename() ? folder : folder.parent_path();
  return bare.filename() == "." || bare.filename() == ".." ? fs::weakly_canonical(bare) : bare;
}

class FolderWalk {
 public:
  FolderWalk(const FolderRules& rules, const std::vector<std::string>& named,
             const std::vector<std::string>& outputs, FoundInputs& found)
      : rules_(rules), named_(named), outputs_(outputs), found_(found) {}

  void add(const fs::path& folder, const fs::path& relative) {
    std::error_code error;
    // A link back to an enclosing folder would never end.
    const std::string real = fs::canonical(folder, error);
    if (!enclosing_.insert(real).second) return;
    std::vector<std::pair<std::string, bool>> entries;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      std::error_code dangling;
      entries.emplace_back(entry->path().filename(), entry->is_directory(dangling));
    }
    if (error) {
      found_.failures.push_back(
          {folder, fmt::format("cannot list it: {}; check its permissions", error.message())});
    }
    std::sort(entries.begin(), entries.end());
    bool is_listed = false;
    for (const auto& [name, is_folder] : entries) {
      const fs::path path = folder / name;
      const bool hidden = name.starts_with('.');
      if (is_folder && is_store(path)) {
        if (hidden || rules_.is_input) continue;
        if (!is_output(path)) found_.files.push_back({path, relative.string()});
      } else if (is_folder) {
        if (!rules_.recursive || hidden) continue;
        if (is_output(path)) {
          leave_out(path);
        } else {
          add(path, relative / name);
        }
      } else if (rules_.is_input ? hidden || !rules_.is_input(path) : !is_visible_image(path)) {
        if (!name.starts_with(own_file_prefix)) others.push_back(path);
      } else if (!rules_.read.stack) {
        found_.files.push_back({path, relative.string()});
      } else if (!std::exchange(is_listed, true)) {
        found_.files.push_back(
            {with_name(folder), relative.parent_path().string(), image_extension(path)});
      }
    }
    enclosing_.erase(real);
  }

  std::vector<std::string> others;

 private:
  // Its images may be earlier results, or inputs that the user wants done.
  void leave_out(const fs::path& folder) {
    std::error_code error, missing;
    const auto is_it = [&](const std::string& path) {
      return fs::equivalent(folder, path, missing);
    };
    if (std::ranges::any_of(named_, is_it)) return;
    for (fs::recursive_directory_iterator
             entry(folder, fs::directory_options::skip_permission_denied, error),
         end;
         !error && entry != end; entry.increment(error)) {
      if (!is_visible_image(entry->path())) continue;
      return found_.warnings.push_back(
          fmt::format("{}: its images are left out, since outputs go there; if they are inputs, "
                      "name that folder too",
                      folder.string()));
    }
  }

  bool is_output(const fs::path& folder) const {
    return std::any_of(outputs_.begin(), outputs_.end(), [&](const std::string& output) {
      std::error_code missing;
      const auto field = output.find('{');
      return fs::equivalent(
          folder,
          field == output.npos ? fs::path(output) : fs::path(output.substr(0, field)).parent_path(),
          missing);
    });
  }

  const FolderRules& rules_;
  const std::vector<std::string>& named_;
  const std::vector<std::string>& outputs_;
  FoundInputs& found_;
  std::unordered_set<std::string> enclosing_;
};

std::string why_no_images(const std::vector<std::string>& others, const FolderRules& rules) {
  constexpr std::size_t most_opened = 32;
  for (std::size_t i = 0; i < std::min(others.size(), most_opened); ++i) {
    if (const auto format = unread_format(others[i])) {
      return fmt::format("the folder holds {} files, which are not read; {}", format->name,
                         format->remedy);
    }
  }
  return rules.recursive ? "the folder holds no images; `gpuimg info` lists the formats"
                         : "the folder holds no images; add -r to look in its subfolders";
}

std::string key_of(const fs::path& path) { return path.lexically_normal(); }

enum class Named { plane, unreadable, other };

Named kind_of_named(const FoundInput& file, const ReadOptions& options) {
  if (file.folder || is_store(file.path)) return Named::other;
  try {
    const auto reader = open_reader(file.path, options, [](const std::string&) {});
    return reader->info().extent.z == 1 && reader->info().frames == 1 ? Named::plane : Named::other;
  } catch (const std::exception&) {
    return is_visible_image(file.path) ? Named::unreadable : Named::other;
  }
}

// a/z*.tif for a/z08.tif and a/z09.tif.
std::string wildcard_for(const std::vector<fs::path>& slices) {
  std::string start = stem_of(slices.front());
  const std::string extension = slices.front().filename().string().substr(start.size());
  for (const fs::path& slice : slices)
    start.erase(std::ranges::mismatch(start, stem_of(slice)).in1, start.end());
  start.erase(start.find_last_not_of("0123456789") + 1);
  return slices.front().parent_path() / (start + "*" + extension);
}

// Puts one volume in the place of the planes that are named in each folder. A file that cannot be
// read goes with them, so that the volume fails and does not lack a plane.
void stack_named_planes(FoundInputs& found, const ReadOptions& options) {
  std::vector<FoundInput>& files = found.files;
  std::vector<Named> kinds(files.size());
  parallel_ranges(std::ssize(files), 1 << 14, [&](Range range) {
    for (Index i = range.begin; i < range.end; ++i) kinds[i] = kind_of_named(files[i], options);
  });
  const auto place_of = [](const fs::path& path) { return key_of(fs::absolute(path)); };
  std::map<fs::path, std::vector<std::size_t>> by_folder;
  std::unordered_set<std::string> whole_folders;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (files[i].folder) whole_folders.insert(place_of(files[i].path));
    if (kinds[i] != Named::other)
      by_folder[fs::path(place_of(files[i].path)).parent_path()].push_back(i);
  }
  for (const auto& [folder, members] : by_folder) {
    if (std::ranges::none_of(members, [&](std::size_t i) { return kinds[i] == Named::plane; }))
      continue;
    std::vector<fs::path> slices;
    std::unordered_set<std::string> seen;
    for (const std::size_t i : members) {
      fs::path slice = std::exchange(files[i].path, "");
      if (seen.insert(slice.filename()).second) slices.push_back(std::move(slice));
    }
    if (whole_folders.contains(folder)) continue;  // `find` lists a folder and its files.
    if (slices.size() > 1) {
      files[members.front()] = {.path = wildcard_for(slices), .slices = slices};
      continue;
    }
    files[members.front()].path = slices.front();
    if (by_folder.size() == 1) continue;
    found.warnings.push_back(
        slices.front().string() +
        ": no other plane of its folder is named, so it is a volume by itself");
  }
  std::erase_if(files, [](const FoundInput& file) { return file.path.empty(); });
}

}  // namespace

FoundInputs find_inputs(const std::vector<std::string>& paths, const FolderRules& rules,
                        const std::vector<std::string>& outputs) {
  FoundInputs found;
  std::vector<std::string> others;
  for (const std::string& path : paths) {
    if (!is_plain_folder(path)) {
      if (is_store(path)) {
        found.files.push_back({with_name(path)});
      } else if (path.ends_with('/') && path.find("://") == std::string::npos) {
        found.failures.push_back({path, "there is no such folder; check the name"});
      } else {
        found.files.push_back({path});
      }
      continue;
    }
    found.from_folders = true;
    const auto before = found.files.size() + found.failures.size();
    FolderWalk walk(rules, paths, outputs, found);
    walk.add(path, "");
    others.insert(others.end(), walk.others.begin(), walk.others.end());
    if (found.files.size() + found.failures.size() == before) {
      found.failures.push_back({path, why_no_images(walk.others, rules)});
    }
  }

  if (rules.read.stack) stack_named_planes(found, rules.read);

  // Of two files that name each other as partners, the first is the data set.
  std::unordered_set<std::string> partners;
  for (const FoundInput& file : found.files) {
    if (!file.slice_extension.empty() || partners.contains(key_of(file.path))) continue;
    for (const fs::path& partner : partners_of(file.path)) partners.insert(key_of(partner));
  }
  const auto is_partner = [&](const std::string& path) { return partners.contains(key_of(path)); };
  std::erase_if(found.files, [&](const FoundInput& file) { return is_partner(file.path); });
  std::erase_if(others, is_partner);
  found.passed_over = std::move(others);
  return found;
}

}  // namespace gpuimg
