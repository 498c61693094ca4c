#pragma once

#include <list>
#include <mutex>

#include "core/pipeline/decoded_picture.hpp"
#include "core/pipeline/job_output.hpp"
#include "core/pipeline/output_type.hpp"

namespace gpuimg {

// What every kind of job has: its open input, and outputs that appear together or not at all.
struct JobContext {
  JobContext(const Job& job, const JobOptions& options);

  void open();  // Unless it is. All else comes after.
  // Reads the first frame before there is a back end, for the read() that asks for just that.
  void read_ahead();
  // Lets the back end decode and encode JPEG, if it can and the picture fits it whole.
  void use_jpeg_codec(MemoryNeed need);

  const ImageInfo& input() const { return reader->info(); }
  Subject subject() const {
    return {.image = input(), .per_plane = options.per_plane, .warn = warn};
  }
  MemoryPool& host() const { return backends.main->host_memory(); }
  // The warm runs to time. --verify needs one: a cold run's time is mostly the loading of kernels.
  int repeat() const { return std::max(options.repeat, backends.other != nullptr ? 1 : 0); }
  std::filesystem::path scratch_folder() const;

  PixelBuffer take(const Slab& slab, MemoryPool& pool);  // For a caller with its own clock.
  PixelBuffer read(const Slab& slab, MemoryPool& pool);
  void read_into(const Slab& slab, const Pixels& pixels);
  // The slab in the memory of `backend`, if that has decoded the input.
  std::optional<Pixels> decoded_on(const Backend& backend, const Slab& slab) const;
  // The image behind -o, in the type that was asked for or that suits `kind`.
  JobOutput& start_output(ImageInfo image, ResultKind kind);
  // Floats on the input's grid.
  JobOutput& start_side_output(const std::string& path, Index frames);
  void require_agreement(const Agreement& agreement, double main_ms, double other_ms);
  void finish();  // Closes the outputs; the caller commits them.

  const Job& job;
  const JobOptions& options;
  Backends backends;
  std::function<void(double)> progress = [](double) {};
  JobResult result;
  Warn warn;

  std::unique_ptr<Reader> reader;
  const DecodedPicture* decoded = nullptr;  // `reader`, where it is one.
  JpegCodec* jpeg_codec = nullptr;
  Range channels;  // Those that --channel picks.
  std::shared_ptr<StagedFiles> staged;
  StagedFiles& files = *staged;
  std::list<JobOutput> outputs;  // The main one first.

 private:
  std::mutex warnings_mutex_;  // A slab may be read while another is written.
  MemoryPool ahead_memory_{0};
  std::optional<PixelBuffer> ahead_;
};

}  // namespace gpuimg
