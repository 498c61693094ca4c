#pragma once

#include "core/ops/extractor.hpp"
#include "core/pipeline/job_context.hpp"

namespace gpuimg {

// Writes a file of features for the picture, or with --per-plane for each plane.
void run_extraction(JobContext& context, const Extractor& extractor);

// The features of one picture, for a caller that writes none.
Features extract_features(const std::string& path, const Extractor& extractor,
                          const JobOptions& options, Backend& backend, const Warn& warn);

}  // namespace gpuimg
