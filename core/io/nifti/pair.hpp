#pragma once

#include <filesystem>
#include <optional>

namespace gpuimg {

struct NiftiPair {
  std::filesystem::path header, data;
};

// The names of a .hdr and its .img, in the letter case of `path`; nothing for a .nii.
std::optional<NiftiPair> nifti_pair_to_write(const std::filesystem::path& path);
// The same, but the partner as it is on disk: in either letter case, compressed or not.
std::optional<NiftiPair> nifti_pair_to_read(const std::filesystem::path& path);

}  // namespace gpuimg
