#pragma once

#include "core/backend/backend.hpp"
#include "core/backend/jpeg_codec.hpp"
#include "cuda/device.cuh"

namespace gpuimg::cuda {

// Null where nvJPEG is not installed.
std::unique_ptr<JpegCodec> make_jpeg_codec(Backend& backend, Device& device);

}  // namespace gpuimg::cuda
