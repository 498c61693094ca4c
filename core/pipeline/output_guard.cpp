#include "core/pipeline/output_guard.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "core/io/image_io.hpp"

namespace gpuimg {
namespace fs = std::filesystem;

std::int64_t OutputGuard::add_input(const fs::path& path) {
  std::int64_t bytes = 0;
  auto files = partners_of(path);
  files.push_back(path);
  for (const fs::path& file : files) {
    if (struct stat status{}; stat(file.c_str(), &status) == 0) {
      inputs_.emplace(status.st_dev, status.st_ino);
      if (S_ISREG(status.st_mode)) bytes += status.st_size;
    }
  }
  return bytes;
}

void OutputGuard::add_output(const fs::path& path, const std::string& source) {
  const auto files = image_extension(path).empty() ? std::vector{path} : files_written_for(path);
  for (const fs::path& file : files) {
    const std::string place = resolved(file);
    if (struct stat status{};
        stat(place.c_str(), &status) == 0 && inputs_.contains({status.st_dev, status.st_ino})) {
      throw UsageError(fmt::format(
          "{}: this output would replace an input; write to another name or folder, or keep "
          "earlier results out of the inputs",
          file.string()));
    }
    if (const auto [entry, is_new] = sources_.emplace(place, source); !is_new) {
      throw UsageError(fmt::format(
          "{}: both {} and {} would be written here; give a folder or a pattern with {{name}}, or "
          "name the inputs' common folder with -r",
          file.string(), entry->second, source));
    }
  }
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
