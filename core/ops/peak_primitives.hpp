#pragma once

#include <span>
#include <vector>

#include "core/image/memory_pool.hpp"
#include "core/kernels/peaks.hpp"

namespace gpuimg {

// Up to this many are quicker sorted on the host, and one GPU block can sample them.
inline constexpr Index few_runs = 512;

struct PeakCounts {
  Index lone_peaks = 0, runs = 0;
  // Of all runs or none: a back end that is slow to ask again brings up to few_runs along.
  std::vector<PeakSample> run_samples;
};

// All spans and pointers are in the back end's memory.
class PeakPrimitives {
 public:
  virtual ~PeakPrimitives() = default;

  // It may set scan.hints, and then returns their memory.
  virtual Buffer mark_candidates(PeakScan& scan) = 0;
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
