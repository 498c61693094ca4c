#pragma once

#include "core/ops/biascorrect.hpp"
#include "core/pipeline/job_context.hpp"

namespace gpuimg {

// Fits the first frame, or reads a model, and corrects every frame.
void run_correction(JobContext& context, const Corrector& corrector);

}  // namespace gpuimg
