#pragma once

#include <span>

#include "core/kernels/peaks.hpp"

namespace gpuimg {

struct PeakCounts {
  Index lone_peaks = 0, runs = 0;
};

// All spans and pointers are in the back end's memory.
class PeakPrimitives {
 public:
  virtual ~PeakPrimitives() = default;

  virtual void mark_candidates(const PeakScan& scan) = 0;
  virtual void take_block_maxima(const PeakScan& scan) = 0;
  // Lists, in any order, the own rows' peaks that have no equal nearby (by best_first_key) and
  // their runs. It counts what does not fit, too.
  virtual PeakCounts examine(const PeakScan& scan, std::span<SortKey> lone_peaks,
                             std::span<SortKey> runs) = 0;
  // At the own voxels whose indices are in the keys, `shift` bits up.
  virtual void sample(const PeakScan& scan, std::span<const SortKey> keys, int shift,
                      PeakSample* out) = 0;
};

}  // namespace gpuimg
