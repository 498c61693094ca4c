#pragma once

#include "core/pipeline/job_context.hpp"

namespace gpuimg {

// Jobs that make an image of an image, slab by slab.
void run_conversion(JobContext& context);
void run_filter(JobContext& context, const Filter& filter);

}  // namespace gpuimg
