#pragma once

#include "core/base/json.hpp"
#include "core/compare/statistics.hpp"

namespace gpuimg {

Json describe_as_json(const std::string& path, const ImageInfo& image, const Statistics& values);
std::string describe_as_text(const std::string& path, const ImageInfo& image,
                             const Statistics& values);

}  // namespace gpuimg
