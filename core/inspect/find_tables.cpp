#include "core/inspect/find_tables.hpp"

#include <algorithm>

#include "core/io/features/feature_files.hpp"
#include "core/io/point_table.hpp"
#include "core/io/point_table_read.hpp"

namespace gpuimg {
namespace fs = std::filesystem;

std::vector<InputFile> find_tables(const fs::path& folder) {
  constexpr auto rules = fs::directory_options::follow_directory_symlink |
                         fs::directory_options::skip_permission_denied;
  std::vector<InputFile> tables;
  std::error_code error, dangling;
  std::vector<fs::path> enclosing{fs::canonical(folder, dangling)};
  for (fs::recursive_directory_iterator entry(folder, rules, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_directory(dangling)) {
      // A link back to an enclosing folder would never end.
      enclosing.resize(entry.depth() + 1);
      enclosing.push_back(fs::canonical(path, dangling));
      if (std::ranges::count(enclosing, enclosing.back()) > 1) entry.disable_recursion_pending();
    } else if ((is_table_format(path) && holds_point_table(path)) || holds_features(path)) {
      tables.push_back({path, path.lexically_relative(folder).parent_path().string()});
    }
  }
  return tables;
}

}  // namespace gpuimg
