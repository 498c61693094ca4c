#pragma once

#include "core/io/format.hpp"

// PBM, PGM, PPM and PFM. Not left to OpenImageIO, which rescales their values.
namespace gpuimg {

std::unique_ptr<Reader> open_pnm(const ReadRequest& request);
std::unique_ptr<Writer> create_pnm(const WriteRequest& request);

}  // namespace gpuimg
