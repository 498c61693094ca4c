#pragma once

#include "core/ops/detector.hpp"
#include "core/pipeline/job_context.hpp"

namespace gpuimg {

// Searches each frame, and writes the points as a table or as a volume.
void run_search(JobContext& context, const Detector& detector);

}  // namespace gpuimg
