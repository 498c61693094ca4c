#pragma once

#include "core/pipeline/batch.hpp"
#include "core/pipeline/find_inputs.hpp"

namespace gpuimg {

// Names each input's outputs and side inputs. Throws UsageError for a format that cannot be
// written, and for an output that is an input or another's output.
std::vector<Job> list_jobs(const BatchOptions& options, const FoundInputs& found);

}  // namespace gpuimg
