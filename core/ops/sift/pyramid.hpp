#pragma once

#include "core/ops/convolve/correlation.hpp"
#include "core/ops/sift/patches.hpp"
#include "core/ops/sift/sift.hpp"

namespace gpuimg {

// The Gaussian levels of all octaves of pictures of one size.
class Pyramid {
 public:
  Pyramid(Backend& backend, Extent picture, const SiftOptions& options);

  static Index bytes(Extent picture, const SiftOptions& options);
  static Index sites(Extent picture, const SiftOptions& options);

  ScaleSpace& space() { return space_; }
  // `finished` hears of each octave, and may start work on it that does not allocate.
  void build(View<const float> picture, float black, float scale, SiftTally* tally,
             const std::function<void(int)>& finished);

 private:
  struct Blur {
    std::unique_ptr<Correlator> filter;
    Index radius = 0;
    void operator()(View<const float> in, View<float> out) const;
  };
  Blur make_blur(double variance) const;

  Backend& backend_;
  bool upscales_;
  std::vector<Blur> blurs_;  // Each makes the level of its own number.
  Buffer memory_;
  ScaleSpace space_;
};

}  // namespace gpuimg
