#pragma once

#include "core/batch/batch.hpp"
#include "core/batch/find_inputs.hpp"
#include "core/batch/journal.hpp"

namespace gpuimg {

// Names each input's outputs and side inputs. Throws UsageError for a format that cannot be
// written, and for an output that is an input or another's output. With --resume or --shard,
// what the `journal` knows as this command's own results is no input.
std::vector<Job> list_jobs(const BatchOptions& options, FoundInputs found, Journal& journal);

}  // namespace gpuimg
