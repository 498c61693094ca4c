#pragma once

#include "core/io/image_io.hpp"
#include "core/io/zarr/metadata.hpp"

// OME-Zarr: what a store's arrays mean.
namespace gpuimg {

struct ZarrImage {
  ImageInfo info;
  ZarrArray array;
};

// The series and level that `options` ask for, or the bare array. Throws Error and Json::exception.
ZarrImage find_zarr_image(const std::filesystem::path& path, const ReadOptions& options,
                          const Warn& warn);

// The axes that a store of this image has, the slowest first.
std::vector<int> ome_axes(const ImageInfo& image);

// The attributes of an image whose levels are named 0, 1 and so on. `steps` are the image's voxels
// in one of each level's, and `windows` each channel's black and white for a viewer.
Json ome_attributes(const ImageInfo& image, const std::vector<Extent>& steps,
                    const std::vector<std::array<double, 2>>& windows, int zarr_version);

}  // namespace gpuimg
