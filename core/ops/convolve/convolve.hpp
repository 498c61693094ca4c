#pragma once

#include <array>
#include <string_view>

#include "core/ops/convolve/border.hpp"
#include "core/ops/convolve/named_kernels.hpp"
#include "core/ops/operation.hpp"

namespace gpuimg {

enum class OutputSize { same, valid, full };
enum class Method { automatic, direct, separable, fft };

// In the order of the enumerators.
inline constexpr std::array<std::string_view, 3> output_size_names{"same", "valid", "full"};
inline constexpr std::array<std::string_view, 4> method_names{"auto", "direct", "separable", "fft"};

struct ConvolveOptions {
  KernelRecipe kernel;
  bool correlate = false;           // Do not flip the kernel.
  bool normalize = false;           // Scale the kernel to a sum of 1.
  Border border = Border::nearest;  // What a tap outside the image reads.
  double fill = 0;                  // That, for Border::constant.
  OutputSize size = OutputSize::same;
  Method method = Method::automatic;  // Changes the speed; the result only by rounding.

  void validate() const;  // Throws UsageError.
};

std::unique_ptr<Operation> make_convolve(ConvolveOptions options);

}  // namespace gpuimg
