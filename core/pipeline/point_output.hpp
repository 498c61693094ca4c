#pragma once

#include "core/image/points.hpp"
#include "core/pipeline/job_context.hpp"

namespace gpuimg {

// Where -o takes points: a table, standard output, or a volume that is 0 elsewhere. Made before
// the search, so that an output which cannot be written costs no work.
class PointOutput {
 public:
  PointOutput(JobContext& context, const ImageInfo& grey);
  void write(Points points);

 private:
  void write_volume(Points points);

  JobContext& context_;
  std::filesystem::path table_;
  JobOutput* volume_ = nullptr;
};

}  // namespace gpuimg
