#pragma once

#include "core/batch/batch.hpp"
#include "core/ops/match/match.hpp"

namespace gpuimg {

struct MatchJob {
  std::string a, b;  // Feature files or pictures.
  std::string output{standard_output};
  std::string preview, report;       // Empty for none.
  std::vector<std::string> command;  // For the report.
  MatchOptions match;
  MachineOptions machine;
  int repeat = 0;
};

// Reports and throws as a batch of one job does.
Report run_match(const MatchJob& job, const GpuAccess& gpu, BatchObserver& observer);

}  // namespace gpuimg
