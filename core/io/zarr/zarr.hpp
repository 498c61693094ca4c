#pragma once

#include "core/io/format.hpp"

namespace gpuimg {

// The request has no file, since a store is a folder.
std::unique_ptr<Reader> open_zarr(const ReadRequest& request);
std::unique_ptr<Writer> create_zarr(const WriteRequest& request);

// What each box that the writer gets must be made of, from the image's corner on.
Extent zarr_piece(const ImageInfo& image, const WriteOptions& options);

}  // namespace gpuimg
