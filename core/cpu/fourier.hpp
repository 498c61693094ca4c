#pragma once

#include "core/base/memory.hpp"
#include "core/ops/fourier/fourier.hpp"

namespace gpuimg {

class CpuFourier final : public HostFourierPrimitives {
 public:
  explicit CpuFourier(MemoryPool& memory) : memory_(memory) {}

  std::unique_ptr<RowTransform> make_rows(const RowPlan& plan) override;
  void filter_columns(const ColumnBlock& block, const Gains& gains, const MaskBlock& mask) override;
  void transform_columns(const ColumnBlock& block, Extent size, const UseSpectrum& use) override;

  Index rows_bytes(const RowPlan& plan, Index rows) const override;
  Index columns_bytes(Extent transform, Index padded_rows, Index columns) const override;

 private:
  MemoryPool& memory_;
};

}  // namespace gpuimg
