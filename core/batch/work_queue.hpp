#pragma once

#include <map>
#include <mutex>

#include "core/base/stopwatch.hpp"
#include "core/batch/batch.hpp"
#include "core/batch/interrupt.hpp"

namespace gpuimg {

// Hands a run's items out to threads, takes their results, and tells the observer in list order.
// It writes the report at the end, or when a signal comes.
class WorkQueue {
 public:
  // Makes the outputs appear; throws FileError. Dropping it discards them.
  using Commit = std::function<void(const JobResult&)>;

  // `report` has an item for each input. Throws Error if it could not be written to `path`.
  WorkQueue(Report report, std::string path, bool fail_fast, const Stopwatch& wall,
            BatchObserver& observer);

  void start(const BackendChoice& backends, Index passed_over);
  bool has_work();
  std::optional<Index> claim();
  void progress(Index item, double share);
  // With `fail_fast` it commits in list order, so that nothing after the first failure is written.
  void record(Index item, JobResult result, Commit commit = {});
  // For a run of one item: a file that it cannot use. The item moves up one place.
  void add_failure(JobResult failure);
  // For any other news, from any thread.
  void tell(const std::function<void(BatchObserver&)>& news);
  Report close(Index memory_bytes, Index workers);

 private:
  struct Finished {
    JobResult result;
    Commit commit;
  };
  double add_progress(Index item, double share);
  void announce(Index settled);
  void write();
  void end_early();

  Report report_;
  std::string path_;
  bool fail_fast_;
  const Stopwatch& wall_;
  BatchObserver& observer_;

  // The observer may block, as on a full pipe, so it is never called under `mutex_`.
  std::mutex observer_mutex_;
  Index told_ = 0;

  std::mutex mutex_;
  Index claimed_ = 0, settled_ = 0;  // The report's items below `settled_` no longer change.
  bool has_failed_ = false, is_halted_ = false;
  std::map<Index, Finished> waiting_;  // For an earlier item.
  std::map<Index, double> shares_;     // Of those in work.
  double done_ = 0;
  std::optional<OnInterrupt> on_interrupt_;
};

}  // namespace gpuimg
