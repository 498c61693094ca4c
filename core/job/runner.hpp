#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "core/job/input.hpp"

namespace gpuimg {

// Roughly what a job holds when no frame is cut.
struct MemoryNeed {
  Index stored = 0;    // The pixels of input and output.
  Index back_end = 0;  // These and the operations'.
};

// Takes one input through the chain: --repeat, --verify, the clocks, previews and outputs.
class JobRunner {
 public:
  JobRunner(const Job& job, const JobOptions& options);

  void open();  // Unless it is. All else comes after. Throws Error.
  MemoryNeed need() const;
  // Reads a small input's first frame, before there is a back end.
  void read_ahead();

  // Leaves whole outputs in `staged`, for the caller to commit. Throws Error.
  void run(Backends backends, const std::function<void(double)>& progress);
  // Only plans, and says how in the result.
  void dry_run(Backend& backend);
  // For a chain that ends in the features of one picture, and a job with no output.
  Features features(Backend& backend);

  JobResult result;
  Warn warn;
  // All that the output depends on, for its checkpoints. It must be set for run().
  std::function<std::string()> settings;
  std::shared_ptr<StagedFiles> staged;

 private:
  const Job& job_;
  const JobOptions& options_;
  std::mutex warnings_mutex_;  // A block may be read while another is written.
  std::unique_ptr<Input> input_;
  MemoryPool ahead_memory_{0};
  std::optional<PixelBuffer> first_frame_;
};

// How long the CPU would take on one core, by fixed models; 0 for an input that will fail.
double estimate_cpu_ms(const Job& job, const JobOptions& options, Backend& cpu);

}  // namespace gpuimg
