#pragma once

#include <functional>
#include <span>
#include <variant>

#include "core/kernels/patches.hpp"

namespace gpuimg {

class SiftPrimitives {
 public:
  virtual ~SiftPrimitives() = default;

  virtual void apply(const std::variant<PreparePicture, TakeEverySecond>& step) = 0;
  // Appends the keypoint_key() of each site that has one, in any order. It counts what does not
  // fit, too.
  virtual void find_extrema(const ScaleSpace& space, int octave, std::span<SortKey> keys,
                            SiftTally* tally) = 0;
  virtual void orient(const Orient& step) = 0;
  virtual void describe(const Describe& step) = 0;

  // What `work` starts comes after all so far, but may run beside what follows, until join(). It
  // must not allocate.
  virtual void aside(const std::function<void()>& work) { work(); }
  virtual void join() {}
};

}  // namespace gpuimg
