#include "core/cpu/fftw.hpp"

#include <fftw3.h>

#include <algorithm>
#include <array>
#include <list>
#include <mutex>

#include "core/base/memory.hpp"

namespace gpuimg {
namespace {

std::mutex planner_mutex;  // Only FFTW's execute calls are thread-safe.

fftwf_complex* for_fftw(Complex* values) { return reinterpret_cast<fftwf_complex*>(values); }

template <class Fft, class Size>
std::shared_ptr<const Fft> cached(const Size& size) {
  constexpr std::size_t kept = 16;
  using Entry = std::pair<Size, std::shared_ptr<const Fft>>;
  static std::mutex mutex;
  static std::list<Entry> plans;  // Most recently used first.
  const std::scoped_lock lock(mutex);
  if (const auto found = std::ranges::find(plans, size, &Entry::first); found != plans.end()) {
    plans.splice(plans.begin(), plans, found);
  } else {
    plans.emplace_front(size, std::make_shared<const Fft>(size));
    if (plans.size() > kept) plans.pop_back();
  }
  return plans.front().second;
}

}  // namespace

void DestroyPlan::operator()(fftwf_plan_s* plan) const {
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

ComplexFft::ComplexFft(Index length) {
  const fftwf_iodim64 axis{length, 1, 1};
  const HostMemory from = allocate_host(1), to = allocate_host(1);
  const auto plan = [&](int sign) {
    const std::scoped_lock lock(planner_mutex);
    return fftwf_plan_guru64_dft(1, &axis, 0, nullptr, reinterpret_cast<fftwf_complex*>(from.get()),
                                 reinterpret_cast<fftwf_complex*>(to.get()), sign, FFTW_ESTIMATE);
  };
  forward_.reset(plan(FFTW_FORWARD));
  inverse_.reset(plan(FFTW_BACKWARD));
}

void ComplexFft::forward(Complex* in, Complex* out) const {
  fftwf_execute_dft(forward_.get(), for_fftw(in), for_fftw(out));
}

void ComplexFft::inverse(Complex* in, Complex* out) const {
  fftwf_execute_dft(inverse_.get(), for_fftw(in), for_fftw(out));
}

std::shared_ptr<const RealFft> shared_real_fft(Index length) {
  return cached<RealFft>(Extent{length, 1, 1});
}

std::shared_ptr<const ComplexFft> shared_complex_fft(Index length) {
  return cached<ComplexFft>(length);
}

}  // namespace gpuimg
