#include "cuda/correlate.cuh"

namespace gpuimg::cuda {
namespace {

// Both costs grow alike with the image, so one size decides for all.
bool prefers_fused_fft(Extent kernel) {
  constexpr Extent typical{4096, 4096, 1};
  return kernel.z == 1 && fused_fft_ms(kernel, typical) <= cufft_ms(kernel, typical);
}

}  // namespace

std::unique_ptr<Correlator> CudaCorrelation::make_direct(const Taps& taps) {
  return cuda::make_direct(device_, taps);
}

std::unique_ptr<Correlator> CudaCorrelation::make_separable(const Factors& factors) {
  return cuda::make_separable(device_, factors);
}

std::unique_ptr<FftCorrelator> CudaCorrelation::make_fft(const Taps& taps) {
  return prefers_fused_fft(taps.extent) ? make_fused_fft(device_, taps)
                                        : make_cufft(device_, plans_, taps);
}

double CudaCorrelation::direct_ms(Extent kernel, Extent out) const {
  return cuda::direct_ms(kernel, out);
}

double CudaCorrelation::separable_ms(Extent kernel, Extent out) const {
  return cuda::separable_ms(kernel, out);
}

double CudaCorrelation::fft_ms(Extent kernel, Extent out) const {
  return prefers_fused_fft(kernel) ? fused_fft_ms(kernel, out) : cufft_ms(kernel, out);
}

}  // namespace gpuimg::cuda
