#pragma once

#include "cli/command_line.hpp"
#include "core/batch/batch.hpp"

namespace gpuimg {

// Tells a person how `run` goes, and keeps stdout clear if the results go there. A dry run lists
// its inputs and outputs on stdout.
ExitStatus run_with_messages(const std::string& output, bool is_dry_run,
                             const std::function<Report(BatchObserver&)>& run);

}  // namespace gpuimg
