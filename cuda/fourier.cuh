#pragma once

#include "core/ops/fourier/fourier.hpp"
#include "cuda/fft_plans.cuh"

namespace gpuimg::cuda {

// cuFFT's work area, in multiples of its data. Other lengths go by Bluestein's longer transforms.
constexpr Index work_factor(Index length) { return fast_length(length) == length ? 1 : 8; }

class CudaFourier final : public FourierPrimitives {
 public:
  CudaFourier(Device& device, FftPlans& plans) : device_(device), plans_(plans) {}

  std::unique_ptr<RowTransform> make_rows(const RowPlan& plan) override;
  void filter_columns(const ColumnBlock& block, const Gains& gains, const MaskBlock& mask) override;

  Index rows_bytes(const RowPlan& plan, Index rows) const override;
  Index columns_bytes(Extent transform, Index padded_rows, Index columns) const override;

 private:
  Device& device_;
  FftPlans& plans_;
};

}  // namespace gpuimg::cuda
