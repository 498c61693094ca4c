#pragma once

#include "core/io/format.hpp"

namespace gpuimg {

std::unique_ptr<Reader> open_nifti(const ReadRequest& request);
std::unique_ptr<Writer> create_nifti(const WriteRequest& request);
std::vector<std::filesystem::path> nifti_also_written(const std::filesystem::path& path);
std::vector<std::filesystem::path> nifti_partners(const std::filesystem::path& path);

// Whether the channels came from NIfTI as displacements, whose components lie along R, A and S.
bool holds_nifti_displacements(const ImageInfo& info);

}  // namespace gpuimg
