#include "core/pipeline/slab_stream.hpp"

#include "core/ops/jpeg_codec.hpp"
#include "core/parallel.hpp"
#include "core/stopwatch.hpp"

namespace gpuimg {

SlabStream::SlabStream(JobContext& context, SlabWorker& worker, JobOutput& output, bool overlapped,
                       Seen seen)
    : context_(context),
      worker_(worker),
      backend_(worker.backend()),
      output_(output),
      // A decoded picture is read by the back end, which serves one thread.
      overlapped_(overlapped && thread_count() > 1 && context.decoded == nullptr),
      seen_(std::move(seen)) {}

SlabStream::Input SlabStream::fetch(const Slab& slab, const std::optional<Slab>& next) {
  if (const auto there = context_.decoded_on(backend_, slab); there && !seen_) {
    return {.on_back_end = *there};
  }
  MemoryPool& host = backend_.host_memory();
  PixelBuffer stored = reading_.valid() ? reading_.get() : context_.read(slab, host);
  if (overlapped_ && next) {
    // Allocated here, as a GPU's pools belong to this thread.
    reading_ = std::async(
        std::launch::async,
        [this, slab = *next, buffer = make_slab_buffer(*context_.reader, *next, host)]() mutable {
          context_.read_into(slab, buffer.pixels);
          return std::move(buffer);
        });
  }
  if (seen_) seen_(slab, stored.pixels);
  Input input{.copy = worker_.upload(stored.pixels)};
  input.on_back_end = input.copy ? input.copy->pixels : stored.pixels;
  input.stored = std::move(stored);
  return input;
}

void SlabStream::deliver(const Slab& slab, PixelBuffer result) {
  if (encode(slab, result.pixels)) {
    if (output_.thumbnail()) output_.show(slab, worker_.download(std::move(result)).pixels);
    return;
  }
  PixelBuffer stored = worker_.download(std::move(result));
  if (!overlapped_) return output_.write(slab, stored.pixels);
  finish();
  writing_ = std::async(std::launch::async, [this, slab, stored = std::move(stored)] {
    output_.write(slab, stored.pixels);
  });
}

void SlabStream::finish() {
  if (writing_.valid()) writing_.get();
}

bool SlabStream::encode(const Slab& slab, const Pixels& result) {
  JpegCodec* codec = context_.jpeg_codec;
  if (codec == nullptr || &backend_ != context_.backends.main || !output_.takes_jpeg_stream() ||
      slab.y.size() != output_.image().extent.y) {
    return false;
  }
  const Stopwatch watch;
  const auto stream = codec->encode(result, context_.options.write.quality);
  context_.result.ms.download += watch.ms();
  if (!stream.empty()) output_.write_jpeg_stream(stream, codec->name());
  return !stream.empty();
}

}  // namespace gpuimg
