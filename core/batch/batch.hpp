#pragma once

#include "core/batch/backend_choice.hpp"
#include "core/batch/report.hpp"

namespace gpuimg {

// A file that belongs to each input: one file, a folder or a pattern.
struct SideFile {
  std::string path;
  std::string suffix;  // After the input's stem, in a folder; empty for the input's own.
};

struct BatchOptions {
  Product product = Product::image;
  std::vector<std::string> inputs;
  std::string input_list;  // The file that some of them came from.
  bool recursive = false;
  std::string output;
  std::string format;                   // The extension of files in an output folder.
  std::string preview, report, counts;  // Empty for none.
  std::map<Side, SideFile> side_outputs, side_inputs;
  std::vector<std::string> other_inputs;  // Such as a kernel's file: no output may replace them.
  std::vector<std::string> command;       // For the report.
  std::optional<Shard> shard;
  bool split = false;  // The shard is one of each input's blocks, and not of the list.
  bool fail_fast = false, dry_run = false;
  JobOptions job;
  MachineOptions machine;
};

// What a person wants to hear while a batch runs. Calls come from any thread, one at a time.
class BatchObserver {
 public:
  virtual ~BatchObserver() = default;
  virtual void warned(const std::string& warning) = 0;  // Of the list, before the start.
  virtual void noted(const std::string& news) = 0;
  virtual void started(Index jobs, Index passed_over, const BackendChoice& backends) = 0;
  virtual void counting_pairs(Index pairs) = 0;  // From now on progress counts these, and not jobs.
  virtual void progressed(double jobs_done) = 0;
  virtual void finished(const JobResult& result) = 0;
  // The process ends after this. `trouble` says why the report was not written, if so.
  virtual void interrupted(const Report& report, const std::string& trouble) = 0;
};

// A failed input does not stop the rest. What makes the whole run pointless is thrown before any
// work: UsageError, BackendUnavailable, or Error for a report that cannot be written.
Report run_batch(const BatchOptions& options, const GpuAccess& gpu, BatchObserver& observer);

}  // namespace gpuimg
