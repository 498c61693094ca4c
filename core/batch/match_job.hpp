#pragma once

#include "core/batch/batch.hpp"
#include "core/batch/picture_pairs.hpp"
#include "core/ops/match/match.hpp"

namespace gpuimg {

struct MatchJob {
  std::vector<std::string> inputs;
  std::string output{standard_output};
  std::string preview, report;       // Empty for none.
  std::vector<std::string> command;  // For the report.
  MatchOptions match;
  MachineOptions machine;
  int repeat = 0;

  // For a set.
  std::string input_list;  // The file that some inputs came from.
  PairChoice pairs;
  std::optional<Shard> shard;
  bool recursive = false, resume = false;
};

// Both report and throw as a batch of one job does.

// Two feature files or pictures, to a table.
Report run_match_pair(const MatchJob& job, const GpuAccess& gpu, BatchObserver& observer);
// Feature files and folders of them, to COLMAP's list. A file that fails is an item of its own.
Report run_match_set(const MatchJob& job, const GpuAccess& gpu, BatchObserver& observer);

class OutputGuard;
// Claims the report and the preview. Throws UsageError.
void add_side_outputs(const MatchJob& job, OutputGuard& guard);

}  // namespace gpuimg
