#pragma once

#include "core/inspect/statistics.hpp"
#include "core/json.hpp"

namespace gpuimg {

Json describe_as_json(const std::string& path, const ImageInfo& image, const Statistics& values);
std::string describe_as_text(const std::string& path, const ImageInfo& image,
                             const Statistics& values);

}  // namespace gpuimg
