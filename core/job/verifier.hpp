#pragma once

#include "core/job/pipeline.hpp"

namespace gpuimg {

// The same job on the other back end, from a reader of its own, for --verify.
class Verifier {
 public:
  Verifier(const Job& job, const JobOptions& options, Backend& backend, int repeat);

  Pipeline& pipeline() { return pipeline_; }

  // Makes the same block of the image, and compares before rounding.
  void check(Backend& main, const Box& box, Index channel, View<const float> values);
  Agreement agreement() const;

 private:
  Input input_;
  Pipeline pipeline_;
  double peak_ = 0, difference_ = 0;
};

Agreement agreement_of(const Points& a, const Points& b, bool must_be_exact);

}  // namespace gpuimg
