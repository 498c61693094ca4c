#pragma once

#include <filesystem>

#include "core/error.hpp"
#include "core/image/pixel_type.hpp"

namespace gpuimg {

enum class ResultKind {
  unchanged,   // The input's own values.
  filtered,    // In the input's range.
  fractional,  // In that range, but too fine for its steps.
  rescaled,    // In another range.
  zero_mean,   // Signed and small.
};

// The type of an output for which --type was not given. Warns where the format forces a loss.
PixelType default_output_type(const std::filesystem::path& output, PixelType input, ResultKind kind,
                              const Warn& warn);

void warn_of_clipping(Index clipped, Index values, PixelType type, ResultKind kind,
                      const Warn& warn);

}  // namespace gpuimg
