#pragma once

#include "core/ops/fourier.hpp"
#include "cuda/fft_plans.cuh"

namespace gpuimg::cuda {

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
