#pragma once

#include "core/base/memory.hpp"
#include "core/ops/convolve/correlation.hpp"

namespace gpuimg {

class CpuCorrelation final : public CorrelationPrimitives {
 public:
  explicit CpuCorrelation(MemoryPool& memory) : memory_(memory) {}

  std::unique_ptr<Correlator> make_direct(const Taps& taps) override;
  std::unique_ptr<Correlator> make_separable(const Factors& factors) override;
  std::unique_ptr<FftCorrelator> make_fft(const Taps& taps) override;

  // For one core, so that the thread count cannot change the method, and with it the bytes.
  double direct_ms(Extent kernel, Extent out) const override;
  double separable_ms(Extent kernel, Extent out) const override;
  double fft_ms(Extent kernel, Extent out) const override;

 private:
  MemoryPool& memory_;
};

}  // namespace gpuimg
