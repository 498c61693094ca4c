#pragma once

#include <memory>

#include "core/ops/fourier/fft_filter.hpp"

namespace gpuimg {

// The input's centred amplitude spectrum, and the filter's gains in the same places. Both ignore
// --pad, so that positions in them are index units, and have no geometry. The step's back end must
// be the CPU.
std::unique_ptr<Source> make_spectrum(const FftFilterOptions& options, const Step& step,
                                      float white);
std::unique_ptr<Source> make_gains(const FftFilterOptions& options, const Step& step, float white);

}  // namespace gpuimg
