#pragma once

#include <memory>
#include <vector>

#include "core/batch/journal.hpp"
#include "core/batch/work_queue.hpp"
#include "core/job/runner.hpp"

namespace gpuimg {

// What all workers of a run share. The queue's items and `jobs` go together.
struct Work {
  const BatchOptions& options;
  const std::vector<Job>& jobs;
  WorkQueue& queue;
  Journal& journal;
  bool keeps_journal;
  std::unique_ptr<JobRunner> first;  // jobs[0], if it is open already.
};

struct WorkerTotals {
  Index memory_bytes = 0, workers = 0;
};

// A worker is a thread with a back end of its own, which does one file at a time from start to end.
// While one reads or writes, others compute. Every file is planned for a device's whole memory, so
// that the number of workers changes no byte; as many run at once as fit.
WorkerTotals run_workers(Work& work, BackendChoice& backends);

}  // namespace gpuimg
