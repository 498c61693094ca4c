#pragma once

#include "core/ops/sift/patches.hpp"

namespace gpuimg {

class CpuSift final : public SiftPrimitives {
 public:
  void apply(const PictureStep& step) override;
  void find_extrema(const ScaleSpace& space, int octave, std::span<SortKey> keys,
                    SiftTally* tally) override;
  void orient(const Orient& step) override;
  void describe(const Describe& step) override;
};

}  // namespace gpuimg
