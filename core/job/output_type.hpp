#pragma once

#include <filesystem>

#include "core/base/error.hpp"
#include "core/image/pixel_type.hpp"
#include "core/ops/operation.hpp"

namespace gpuimg {

// The type of an output for which --type was not given. Warns where the format forces a loss.
PixelType default_output_type(const std::filesystem::path& output, PixelType input, ResultKind kind,
                              const Warn& warn);

void warn_of_clipping(Index clipped, Index values, PixelType type, ResultKind kind,
                      const Warn& warn);

}  // namespace gpuimg
