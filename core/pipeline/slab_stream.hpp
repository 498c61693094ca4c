#pragma once

#include <future>

#include "core/pipeline/job_context.hpp"
#include "core/pipeline/slab_worker.hpp"

namespace gpuimg {

// Carries slabs from a job's input to a worker's back end, and results to an output. If
// `overlapped`, the next slab is read and the last one written while the worker computes, which
// takes two of each on the host.
class SlabStream {
 public:
  using Seen = std::function<void(const Slab&, const Pixels&)>;

  struct Input {
    std::optional<PixelBuffer> stored, copy;
    Pixels on_back_end;
  };

  // `seen`, if set, gets each slab that is read, on the host.
  SlabStream(JobContext& context, SlabWorker& worker, JobOutput& output, bool overlapped,
             Seen seen);

  // `next` is the slab that the following call will ask for.
  Input fetch(const Slab& slab, const std::optional<Slab>& next);
  // `result` is in the back end's memory.
  void deliver(const Slab& slab, PixelBuffer result);
  void finish();

 private:
  bool encode(const Slab& slab, const Pixels& result);

  JobContext& context_;
  SlabWorker& worker_;
  Backend& backend_;
  JobOutput& output_;
  bool overlapped_;
  Seen seen_;
  std::future<PixelBuffer> reading_;
  std::future<void> writing_;
};

}  // namespace gpuimg
