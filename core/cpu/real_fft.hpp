#pragma once

#include <complex>
#include <memory>

#include "core/image/extent.hpp"

struct fftwf_plan_s;  // NOLINT(readability-identifier-naming)

namespace gpuimg {

using Complex = std::complex<float>;

// An unscaled transform between dense reals and their dense half spectrum, x / 2 + 1 wide. Threads
// may share one, each with its own arrays, which start on 64 bytes.
class RealFft {
 public:
  explicit RealFft(Extent extent);
  void forward(float* values, Complex* spectrum) const;
  void inverse(Complex* spectrum, float* values) const;  // Overwrites the spectrum.

 private:
  struct DestroyPlan {
    void operator()(fftwf_plan_s* plan) const;
  };
  std::unique_ptr<fftwf_plan_s, DestroyPlan> forward_, inverse_;
};

}  // namespace gpuimg
