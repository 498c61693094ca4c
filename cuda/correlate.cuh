#pragma once

#include "core/ops/convolve/correlation.hpp"
#include "cuda/device.cuh"
#include "cuda/fft_plans.cuh"

namespace gpuimg::cuda {

// Each method's file has its kernels and its cost model. The models were fitted on an H200.

std::unique_ptr<Correlator> make_direct(Device& device, const Taps& taps);
double direct_ms(Extent kernel, Extent out);

std::unique_ptr<Correlator> make_separable(Device& device, const Factors& factors);
double separable_ms(Extent kernel, Extent out);

// For a separable kernel's lines that are too long for registers. `axis` is x or y.
std::unique_ptr<Correlator> make_long_line(Device& device, const std::vector<float>& weights,
                                           int axis);
double long_line_ms(Index taps, Extent out);

// Nothing for a flat kernel, a long one, or one of many terms.
std::unique_ptr<Correlator> make_one_pass(Device& device, const std::vector<Factors>& terms);
std::optional<double> one_pass_ms(Extent kernel, Index terms, Extent out);

// Whole 128 × 128 transforms in registers: one launch, for 2-D kernels smaller than that.
std::unique_ptr<FftCorrelator> make_fused_fft(Device& device, const Taps& taps);
double fused_fft_ms(Extent kernel, Extent out);  // Infinite for a kernel that does not fit.

// Batches of cuFFT tiles, for any kernel.
std::unique_ptr<FftCorrelator> make_cufft(Device& device, FftPlans& plans, const Taps& taps);
double cufft_ms(Extent kernel, Extent out);

inline constexpr double launch_ms = 0.006;

constexpr double milliseconds(double voxels, double picoseconds_each) {
  return voxels * picoseconds_each * 1e-9;
}

class CudaCorrelation final : public CorrelationPrimitives {
 public:
  CudaCorrelation(Device& device, FftPlans& plans) : device_(device), plans_(plans) {}

  std::unique_ptr<Correlator> make_direct(const Taps& taps) override;
  std::unique_ptr<Correlator> make_separable(const Factors& factors) override;
  std::unique_ptr<Correlator> make_one_pass(const std::vector<Factors>& terms) override {
    return cuda::make_one_pass(device_, terms);
  }
  std::unique_ptr<FftCorrelator> make_fft(const Taps& taps) override;

  double direct_ms(Extent kernel, Extent out) const override;
  double separable_ms(Extent kernel, Extent out) const override;
  std::optional<double> one_pass_ms(Extent kernel, Index terms, Extent out) const override {
    return cuda::one_pass_ms(kernel, terms, out);
  }
  double fft_ms(Extent kernel, Extent out) const override;

 private:
  Device& device_;
  FftPlans& plans_;
};

}  // namespace gpuimg::cuda
