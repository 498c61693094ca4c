#pragma once

#include "core/ops/fft_filter.hpp"

namespace gpuimg {

// The input's centred amplitude spectrum, and the filter's gains in the same places. Both ignore
// --pad, so that positions in them are index units. `options` must outlive them.
std::vector<SideResult> fft_filter_views(const FftFilterOptions& options);

}  // namespace gpuimg
