#pragma once

#include "core/ops/peaks/peak_steps.hpp"

namespace gpuimg {

class CpuPeaks final : public PeakPrimitives {
 public:
  Buffer mark_candidates(PeakScan& scan) override;
  void take_block_maxima(const PeakScan& scan) override;
  PeakCounts examine(const PeakScan& scan, std::span<SortKey> lone_peaks,
                     std::span<SortKey> runs) override;
  void apply(const PeakStep& step) override;
};

}  // namespace gpuimg
