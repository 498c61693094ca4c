#include "core/cpu/real_fft.hpp"

#include <fftw3.h>

#include <array>
#include <mutex>

#include "core/image/host_memory.hpp"

namespace gpuimg {
namespace {

std::mutex planner_mutex;  // Only FFTW's execute calls are thread-safe.

fftwf_complex* for_fftw(Complex* values) { return reinterpret_cast<fftwf_complex*>(values); }

}  // namespace

void RealFft::DestroyPlan::operator()(fftwf_plan_s* plan) const {
  const std::scoped_lock lock(planner_mutex);
  fftwf_destroy_plan(plan);
}

RealFft::RealFft(Extent extent) {
  const Index half = extent.x / 2 + 1;
  std::array<fftwf_iodim64, 3> axes{{{extent.z, extent.x * extent.y, half * extent.y},
                                     {extent.y, extent.x, half},
                                     {extent.x, 1, 1}}};
  // FFTW_ESTIMATE looks at the arrays' alignment only, and plans alike on every run.
  const HostMemory reals = allocate_host(1), complexes = allocate_host(1);
  auto* values = reinterpret_cast<float*>(reals.get());
  auto* spectrum = reinterpret_cast<fftwf_complex*>(complexes.get());
  const std::scoped_lock lock(planner_mutex);
  forward_.reset(
      fftwf_plan_guru64_dft_r2c(3, axes.data(), 0, nullptr, values, spectrum, FFTW_ESTIMATE));
  for (fftwf_iodim64& axis : axes) std::swap(axis.is, axis.os);
  inverse_.reset(
      fftwf_plan_guru64_dft_c2r(3, axes.data(), 0, nullptr, spectrum, values, FFTW_ESTIMATE));
}

void RealFft::forward(float* values, Complex* spectrum) const {
  fftwf_execute_dft_r2c(forward_.get(), values, for_fftw(spectrum));
}

void RealFft::inverse(Complex* spectrum, float* values) const {
  fftwf_execute_dft_c2r(inverse_.get(), for_fftw(spectrum), values);
}

}  // namespace gpuimg
