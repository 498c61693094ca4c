#pragma once

#include "core/summary/summary.hpp"

namespace gpuimg {

struct Tally {
  Index ok = 0, failed = 0, up_to_date = 0, undone = 0;
  StageSeconds seconds{};
};

// What a merged report comes to.
struct Findings {
  Tally all;
  std::vector<Tally> runs;                            // Of the items whose verdict each run gave.
  double wall_s = 0, start_s = 0;                     // Summed over the runs whose work counts.
  Index workers = 1;                                  // The most in any of those.
  std::vector<std::string> shard_faults;              // A sentence each.
  std::vector<std::array<std::string, 2>> odd_scans;  // Each with what makes it stand out.
  std::string limit;  // "Limited by read: advice"; empty with no times.

  std::string totals() const;  // "12 inputs: 11 ok, 1 failed, ..."
  std::string speed() const;
};

Findings examine(const Summary& summary);

// The error without the input's name in front.
std::string cause_of(const ReportedItem& item);

}  // namespace gpuimg
