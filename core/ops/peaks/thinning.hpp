#pragma once

#include <span>
#include <vector>

#include "core/backend/backend.hpp"
#include "core/ops/peaks/plateaus.hpp"

// Of equal peaks in each other's box, only the first is kept. Both take the peaks in file order.
namespace gpuimg {

void thin_peaks(std::vector<Peak>& peaks, Extent extent, Offset radius);

// For the keys of ListPlateaus, in the back end's memory, which it may overwrite. Writes the
// best_first_key() of each kept peak to `appended`, and returns their count.
Index thin_and_append(Backend& backend, const PeakScan& scan, std::span<SortKey> peaks,
                      SortKey* appended);

}  // namespace gpuimg
