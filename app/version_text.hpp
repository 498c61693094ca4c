#pragma once

namespace gpuimg {

// What --version prints. version_text.cmake writes the definition, during the build.
const char* version_text();

}  // namespace gpuimg
