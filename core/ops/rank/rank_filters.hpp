#pragma once

#include <memory>

#include "core/ops/convolve/border.hpp"
#include "core/ops/lengths.hpp"

namespace gpuimg {

// Filters that go by the order of the values in a box, which reaches `radius` each way.

struct MedianOptions {
  Lengths radius{{1, 1, 1}};
  Border border = Border::nearest;
};

struct TophatOptions {
  Lengths radius;
  Polarity polarity = Polarity::bright;
};

// Both throw UsageError.
std::unique_ptr<Operation> make_median(const MedianOptions& options);
std::unique_ptr<Operation> make_tophat(const TophatOptions& options);

}  // namespace gpuimg
