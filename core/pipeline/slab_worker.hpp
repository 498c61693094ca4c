#pragma once

#include <optional>

#include "core/io/slab_io.hpp"
#include "core/pipeline/job.hpp"

namespace gpuimg {

// Takes slabs through one back end: upload, the operation on each channel, download.
class SlabWorker {
 public:
  // Sees each channel's float32 input and result, before rounding.
  using Inspect = std::function<void(Index channel, View<const float> in, View<const float> out)>;

  SlabWorker(Backend& backend, std::unique_ptr<Task> task, const Subject& subject, int repeat);

  Backend& backend() const { return backend_; }
  const Task& task() const { return *task_; }
  bool is_timed() const { return repeat_ > 0; }
  const StageTimes& ms() const { return ms_; }

  Placement place(const Slab& output) const;
  Extent input_extent_for(Extent output) const;  // At most.
  // The float32 volumes of one channel, and what the task needs beside them.
  Index compute_bytes(Extent output) const;

  // The other steps take and give pixels in the back end's memory.
  std::optional<PixelBuffer> upload(const Pixels& in);  // Nothing where the host computes.
  PixelBuffer download(PixelBuffer out);

  // The two steps of a first pass, for a task that needs one.
  void absorb(Placement place, const Pixels& in, Range channels);
  void digest(Range channels);

  // `channels` of `in` become all of `out`. Returns how many were clamped.
  Index process(const Placement& place, const Pixels& in, Range channels, const Pixels& out,
                const Inspect& inspect);

  // One channel's result.
  Volume compute(Placement place, const Pixels& in, Index channel, Volume& unpacked);

 private:
  Volume unpack(const Pixels& in, Index channel);
  double time_run(const std::function<void()>& run);

  Backend& backend_;
  const Subject& subject_;
  std::unique_ptr<Task> task_;
  int repeat_;
  StageTimes ms_;
};

}  // namespace gpuimg
