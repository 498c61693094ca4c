#pragma once

#include "core/io/image_io.hpp"

// Numbered 2-D files as one volume.
namespace gpuimg {

// Whether a file in a folder counts as one of its images: of a known kind, and not hidden.
bool is_visible_image(const std::filesystem::path& path);

// The folder's images in natural order: 2 before 10. Throws Error if they are not one series.
std::vector<std::filesystem::path> list_slices(const std::filesystem::path& folder);

std::unique_ptr<Reader> open_slices(const std::filesystem::path& folder, const ReadOptions& options,
                                    const Warn& warn);
// The volume of `slices`, in natural order; or `path`, where there are none.
std::unique_ptr<Reader> open_input(const std::filesystem::path& path,
                                   const std::vector<std::filesystem::path>& slices,
                                   const ReadOptions& options, const Warn& warn);

// For `path` out/a.tif, plane 7 is out/a_0007.tif.
std::filesystem::path slice_path(const std::filesystem::path& path, Index z, Index planes);
// out/a_0000.tif for any name that a plane of out/a.tif may get; empty for other names.
std::filesystem::path first_slice_like(const std::filesystem::path& path);

std::unique_ptr<Writer> create_slices(const std::filesystem::path& path, const ImageInfo& info,
                                      const WriteOptions& options, StagedFiles& files,
                                      const Warn& warn);

}  // namespace gpuimg
