#pragma once

#include <complex>
#include <memory>

#include "core/image/extent.hpp"

struct fftwf_plan_s;  // NOLINT(readability-identifier-naming)

namespace gpuimg {

using Complex = std::complex<float>;

struct DestroyPlan {
  void operator()(fftwf_plan_s* plan) const;
};
using FftwPlan = std::unique_ptr<fftwf_plan_s, DestroyPlan>;

// An unscaled transform between dense reals and their dense half spectrum, x / 2 + 1 wide. Threads
// may share one, each with its own arrays, which start on 64 bytes.
class RealFft {
 public:
  explicit RealFft(Extent extent);
  void forward(float* values, Complex* spectrum) const;
  void inverse(Complex* spectrum, float* values) const;  // Overwrites the spectrum.

 private:
  FftwPlan forward_, inverse_;
};

// The same between two different lines of complex values.
class ComplexFft {
 public:
  explicit ComplexFft(Index length);
  void forward(Complex* in, Complex* out) const;
  void inverse(Complex* in, Complex* out) const;

 private:
  FftwPlan forward_, inverse_;
};

// One-dimensional plans, of which the latest are kept for the rest of a batch.
std::shared_ptr<const RealFft> shared_real_fft(Index length);
std::shared_ptr<const ComplexFft> shared_complex_fft(Index length);

}  // namespace gpuimg
