#pragma once

#include "core/ops/peaks/peak_steps.hpp"
#include "cuda/device.cuh"

namespace gpuimg::cuda {

class CudaPeaks final : public PeakPrimitives {
 public:
  explicit CudaPeaks(Device& device) : device_(device) {}

  Buffer mark_candidates(PeakScan& scan) override;
  void take_block_maxima(const PeakScan& scan) override;
  PeakCounts examine(const PeakScan& scan, std::span<SortKey> lone_peaks,
                     std::span<SortKey> runs) override;
  void apply(const PeakStep& step) override;

 private:
  Device& device_;
};

}  // namespace gpuimg::cuda
