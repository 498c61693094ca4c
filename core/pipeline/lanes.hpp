#pragma once

#include "core/pipeline/job_context.hpp"
#include "core/pipeline/journal.hpp"
#include "core/pipeline/ledger.hpp"

namespace gpuimg {

// What all lanes of a run share. The ledger's items and `jobs` go together.
struct Work {
  const BatchOptions& options;
  const Operation* operation;
  const std::vector<Job>& jobs;
  Ledger& ledger;
  Journal* journal;                   // Null where none is kept.
  std::unique_ptr<JobContext> first;  // jobs[0], if it is open already.
};

struct LaneTotals {
  Index memory_bytes = 0, lanes = 0;
};

// Takes the jobs through lanes: threads with a back end each, which do one file from start to end.
// While one reads or writes, others compute. Every file is planned for a worker's whole memory, so
// that the number of lanes changes no byte; as many run at once as fit.
LaneTotals run_lanes(Work& work, BackendChoice& backends);

}  // namespace gpuimg
