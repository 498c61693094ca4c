#pragma once

#include "core/image/features.hpp"
#include "core/ops/detector.hpp"

namespace gpuimg {

// One extractor on one input on one back end.
class Extraction {
 public:
  virtual ~Extraction() = default;
  // Best first. It may be repeated. `mask` is null, or of the picture's size.
  virtual Features run(Frame& picture, Frame* mask) = 0;
};

// An operation that finds and describes features in a 2-D picture.
class Extractor : public Operation {
 public:
  // Throws Error for an input that the operation cannot take.
  virtual std::unique_ptr<Extraction> plan(const Subject& subject, Backend& backend) const = 0;
};

}  // namespace gpuimg
