#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/ops/convolve/kernel.hpp"
#include "core/ops/operation.hpp"

namespace gpuimg {

// A kernel before the input is known: a named one takes the input's dimensions and spacing.
struct KernelRecipe {
  std::string text;  // As the user gave it.
  std::function<Kernel(const Subject&)> make;
  bool always_correlates = false;  // Sobel points the same way with and without --correlate.
  bool is_derivative = false;      // It removes the mean, even where sampling leaves a sum.
};

inline constexpr std::string_view kernel_names =
    "gaussian:S, box:N, disk:R, log:S, dog:S1:S2, laplacian, sobel-x, sobel-y, sobel-z, sharpen";

// Nothing if `text` does not start with one of the names. Throws UsageError for wrong arguments.
std::optional<KernelRecipe> named_kernel(std::string_view text);

// Radius int(4σ + 0.5) and sum 1, as in SciPy. σ = 0 gives the single tap 1.
Kernel::Line gaussian_line(double sigma);

}  // namespace gpuimg
