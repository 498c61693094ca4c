#pragma once

#include <list>

#include "core/pipeline/job_output.hpp"
#include "core/pipeline/output_type.hpp"

namespace gpuimg {

// What every kind of job has: its open input, and outputs that appear together or not at all.
struct JobContext {
  JobContext(const Job& job, const JobOptions& options, Backends backends,
             const std::function<void(double)>& progress, JobResult& result);

  const ImageInfo& input() const { return reader->info(); }
  Subject subject() const {
    return {.image = input(), .per_plane = options.per_plane, .warn = warn};
  }
  MemoryPool& host() const { return backends.main->host_memory(); }
  // The warm runs to time. --verify needs one: a cold run's time is mostly the loading of kernels.
  int repeat() const { return std::max(options.repeat, backends.other != nullptr ? 1 : 0); }
  std::filesystem::path scratch_folder() const;

  PixelBuffer read(const Slab& slab, MemoryPool& pool);
  // The image behind -o, in the type that was asked for or that suits `kind`.
  JobOutput& start_output(ImageInfo image, ResultKind kind);
  // Floats on the input's grid.
  JobOutput& start_side_output(const std::string& path, Index frames);
  void require_agreement(const Verification& verification);
  void commit();

  const Job& job;
  const JobOptions& options;
  Backends backends;
  const std::function<void(double)>& progress;
  JobResult& result;
  Warn warn;

  std::unique_ptr<Reader> reader;
  Range channels;  // Those that --channel picks.
  StagedFiles files;
  std::list<JobOutput> outputs;  // The main one first.
};

}  // namespace gpuimg
