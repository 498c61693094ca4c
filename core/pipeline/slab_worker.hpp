#pragma once

#include <optional>

#include "core/pipeline/job.hpp"
#include "core/pipeline/slab_io.hpp"

namespace gpuimg {

// Takes slabs through one back end: upload, the operation on each channel, download.
class SlabWorker {
 public:
  // Sees each channel's float32 input and result, before rounding.
  using Inspect = std::function<void(Index channel, View<const float> in, View<const float> out)>;

  SlabWorker(Backend& backend, std::unique_ptr<Task> task, const Subject& subject, int repeat);

  Backend& backend() const { return backend_; }
  const Task& task() const { return *task_; }
  const StageTimes& ms() const { return ms_; }

  Placement place(const Slab& output) const;
  Extent input_extent_for(Extent output) const;  // At most.
  // The float32 volumes of one channel, and what the task needs beside them.
  Index compute_bytes(Extent output) const;

  // The two steps of a first pass, for a task that needs one.
  void absorb(Placement place, const Pixels& in, Range channels);
  void digest(Range channels);

  // `channels` of the host's `in` become all of the host's `out`. Returns how many were clamped.
  Index process(const Placement& place, const Pixels& in, Range channels, const Pixels& out,
                const Inspect& inspect);

  // One channel's result, from `in` in the back end's own memory.
  Volume compute(Placement place, const Pixels& in, Index channel, Volume& unpacked);

 private:
  std::optional<PixelBuffer> upload(const Pixels& in);  // Nothing where the host computes.
  Volume unpack(const Pixels& in, Index channel);
  double time_run(const std::function<void()>& run);

  Backend& backend_;
  const Subject& subject_;
  std::unique_ptr<Task> task_;
  int repeat_;
  StageTimes ms_;
};

}  // namespace gpuimg
