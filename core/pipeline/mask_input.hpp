#pragma once

#include "core/pipeline/job_context.hpp"

namespace gpuimg {

// The job's mask, or null where it has none. It is as large as the input, or with --per-plane as
// one plane. Throws FileError.
std::unique_ptr<Reader> open_mask(JobContext& context);

// Throws FileError where the files put the mask's voxels elsewhere than the input's.
void require_same_grid(const JobContext& context, const ImageInfo& mask);

}  // namespace gpuimg
