#pragma once

#include <dlfcn.h>

#include <string>

namespace gpuimg::cuda {

// Libraries of the CUDA Toolkit are opened on first use, so that the program starts without them.
// Null if `name` is neither where the system looks nor in the toolkit that made this build.
inline void* open_toolkit_library(const std::string& name) {
  void* const library = dlopen(name.c_str(), RTLD_NOW);
  return library ? library : dlopen((GPUIMG_TOOLKIT_LIBRARIES "/" + name).c_str(), RTLD_NOW);
}

}  // namespace gpuimg::cuda
