#pragma once

#include "core/ops/peaks/peak_scan.hpp"

namespace gpuimg {

class CpuPeaks final : public PeakPrimitives {
 public:
  Buffer mark_candidates(PeakScan& scan) override;
  void take_block_maxima(const PeakScan& scan) override;
  PeakCounts examine(const PeakScan& scan, std::span<SortKey> lone_peaks,
                     std::span<SortKey> runs) override;
  void sample(const PeakScan& scan, std::span<const SortKey> keys, int shift,
              PeakSample* out) override;
};

}  // namespace gpuimg
