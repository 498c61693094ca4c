#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "core/ops/convolve/border.hpp"

namespace gpuimg {

struct Taps {
  Extent extent;
  std::vector<float> weights;  // x fastest.

  float at(Index x, Index y, Index z) const { return weights[(z * extent.y + y) * extent.x + x]; }

  // The weights in the first corner of a block of zeros.
  std::vector<float> padded_to(Extent size) const {
    std::vector<float> padded(size.voxels());
    for (Index row = 0; row < extent.rows(); ++row) {
      std::copy_n(&weights[row * extent.x], extent.x,
                  &padded[(row / extent.y * size.y + row % extent.y) * size.x]);
    }
    return padded;
  }
};

// A separable kernel: the taps along x, y and z.
using Factors = std::array<std::vector<float>, 3>;

inline Extent extent_of(const Factors& factors) {
  return {std::ssize(factors[0]), std::ssize(factors[1]), std::ssize(factors[2])};
}

// What a constant border has become after a pass with `taps`.
inline float filtered_fill(float fill, const std::vector<float>& taps) {
  double sum = 0;
  for (const float tap : taps) sum += tap;
  return static_cast<float>(fill * sum);
}

// A kernel made ready for one method. A zero tap reads nothing, so it spreads no NaN. Each output
// is summed in an order that does not depend on where it lies, so blocks change no byte.
class Correlator {
 public:
  virtual ~Correlator() = default;
  virtual void run(View<const float> in, const Window& window, View<float> out) = 0;
  // The same for each of `frames` volumes that follow each other along z.
  virtual void run_frames(View<const float> in, const Window& window, View<float> out,
                          Index frames) {
    for (Index i = 0; i < frames; ++i) run(in.frame(i, frames), window, out.frame(i, frames));
  }
  virtual Index work_bytes(Extent in, Extent out) const = 0;
};

// The same by Fourier transforms, which would spread one NaN over a whole tile. So it reads
// non-finite inputs as 0, and returns whether it met any.
class FftCorrelator {
 public:
  virtual ~FftCorrelator() = default;
  virtual bool run(View<const float> in, const Window& window, View<float> out) = 0;
  virtual Index work_bytes(Extent out) const = 0;
};

class CorrelationPrimitives {
 public:
  virtual ~CorrelationPrimitives() = default;

  virtual std::unique_ptr<Correlator> make_direct(const Taps& taps) = 0;
  // A single tap along z must be 1.
  virtual std::unique_ptr<Correlator> make_separable(const Factors& factors) = 0;
  // The sum of several, or of one, in a single pass. Null where the back end has none for them.
  virtual std::unique_ptr<Correlator> make_one_pass(const std::vector<Factors>& /*terms*/) {
    return nullptr;
  }
  virtual std::unique_ptr<FftCorrelator> make_fft(const Taps& taps) = 0;

  // Milliseconds by fixed models fitted to measurements, so that a choice never hangs on a clock.
  virtual double direct_ms(Extent kernel, Extent out) const = 0;
  virtual double separable_ms(Extent kernel, Extent out) const = 0;
  virtual std::optional<double> one_pass_ms(Extent /*kernel*/, Index /*terms*/,
                                            Extent /*out*/) const {
    return {};
  }
  virtual double fft_ms(Extent kernel, Extent out) const = 0;
};

}  // namespace gpuimg
