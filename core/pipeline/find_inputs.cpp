#include "core/pipeline/find_inputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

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
  FolderWalk(FolderRules rules, const std::vector<std::string>& outputs, FoundInputs& found)
      : rules_(rules), outputs_(outputs), found_(found) {}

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
      if (is_folder) {
        if (rules_.recursive && !hidden && !is_output(path)) add(path, relative / name);
      } else if (!is_visible_image(path)) {
        if (!name.starts_with(own_file_prefix)) others.push_back(path);
      } else if (!rules_.stacks) {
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

  FolderRules rules_;
  const std::vector<std::string>& outputs_;
  FoundInputs& found_;
  std::unordered_set<std::string> enclosing_;
};

std::string why_no_images(const std::vector<std::string>& others, FolderRules rules) {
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

}  // namespace

FoundInputs find_inputs(const std::vector<std::string>& paths, FolderRules rules,
                        const std::vector<std::string>& outputs) {
  FoundInputs found;
  std::vector<std::string> others;
  for (const std::string& path : paths) {
    if (std::error_code missing; !fs::is_directory(path, missing)) {
      if (path.ends_with('/')) {
        found.failures.push_back({path, "there is no such folder; check the name"});
      } else {
        found.files.push_back({path});
      }
      continue;
    }
    found.from_folders = true;
    const auto before = found.files.size() + found.failures.size();
    FolderWalk walk(rules, outputs, found);
    walk.add(path, "");
    others.insert(others.end(), walk.others.begin(), walk.others.end());
    if (found.files.size() + found.failures.size() == before) {
      found.failures.push_back({path, why_no_images(walk.others, rules)});
    }
  }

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
