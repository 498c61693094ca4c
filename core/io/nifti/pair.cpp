#include "core/io/nifti/pair.hpp"

#include "core/io/nifti/nifti.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

bool is_header(const fs::path& path) { return image_extension(path).starts_with(".hdr"); }

std::optional<NiftiPair> pair_of(const fs::path& path, bool as_on_disk) {
  const std::string extension = image_extension(path), name = path;
  if (extension.starts_with(".nii")) return std::nullopt;
  const std::size_t dot = name.size() - extension.size();
  const std::string stem = name.substr(0, dot), lower = is_header(path) ? ".img" : ".hdr",
                    upper = is_header(path) ? ".IMG" : ".HDR";
  fs::path partner = stem + (name[dot + 1] == extension[1] ? lower : upper) + name.substr(dot + 4);
  for (const std::string& other : {lower, upper, lower + ".gz", upper + ".GZ"}) {
    if (std::error_code ignored;
        as_on_disk && !fs::exists(partner, ignored) && fs::exists(stem + other, ignored)) {
      partner = stem + other;
    }
  }
  return is_header(path) ? NiftiPair{path, partner} : NiftiPair{partner, path};
}

std::vector<fs::path> other_of(const fs::path& path, const std::optional<NiftiPair>& pair) {
  if (!pair) return {};
  return {is_header(path) ? pair->data : pair->header};
}

}  // namespace

std::optional<NiftiPair> nifti_pair_to_write(const fs::path& path) { return pair_of(path, false); }
std::optional<NiftiPair> nifti_pair_to_read(const fs::path& path) { return pair_of(path, true); }

std::vector<fs::path> nifti_also_written(const fs::path& path) {
  return other_of(path, nifti_pair_to_write(path));
}

std::vector<fs::path> nifti_partners(const fs::path& path) {
  return other_of(path, nifti_pair_to_read(path));
}

}  // namespace gpuimg
