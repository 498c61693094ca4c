#pragma once

#include "core/io/format.hpp"

// All that libgpuimg-pictures.so exports. It is built with the program, so C++ types may cross.
extern "C" {
// The caller owns the results.
[[gnu::visibility("default")]] gpuimg::Reader* gpuimg_open_picture(const gpuimg::ReadRequest&);
[[gnu::visibility("default")]] gpuimg::Writer* gpuimg_create_picture(const gpuimg::WriteRequest&);
}
