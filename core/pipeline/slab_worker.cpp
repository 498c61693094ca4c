#include "core/pipeline/slab_worker.hpp"

#include <algorithm>

#include "core/median.hpp"
#include "core/pipeline/upload.hpp"

namespace gpuimg {

SlabWorker::SlabWorker(Backend& backend, std::unique_ptr<Task> task, const Subject& subject,
                       int repeat)
    : backend_(backend), subject_(subject), task_(std::move(task)), repeat_(repeat) {}

Placement SlabWorker::place(const Slab& output) const {
  return {{output.frame, task_->input_range(2, output.z), task_->input_range(1, output.y)}, output};
}

Extent SlabWorker::input_extent_for(Extent output) const {
  Extent input = subject_.image.extent;
  for (const int axis : {1, 2}) {
    input[axis] = std::min(input[axis], output[axis] + task_->halo(axis));
  }
  return input;
}

Index SlabWorker::compute_bytes(Extent output) const {
  const Extent input = input_extent_for(output);
  return volume_bytes(input) + volume_bytes(output) + task_->work_bytes(input, output);
}

Index SlabWorker::process(const Placement& place, const Pixels& in, Range channels,
                          const Pixels& out, const Inspect& inspect) {
  Index clipped = 0;
  for (Index channel = channels.begin; channel < channels.end; ++channel) {
    Volume unpacked;
    const Volume result = compute(place, in, channel, unpacked);
    if (inspect) inspect(channel, unpacked.view, result.view);
    ms_.download += backend_.time_ms(
        [&] { clipped += backend_.pack(result.view, out, channel - channels.begin); });
  }
  return clipped;
}

Volume SlabWorker::compute(Placement place, const Pixels& in, Index channel, Volume& unpacked) {
  place.channel = channel;
  unpacked = unpack(in, channel);
  Volume result = backend_.make_volume(place.output.extent(task_->output_extent().x));
  if (subject_.image.is_alpha(channel)) {
    task_->carry(place, unpacked.view, result.view);
  } else {
    ms_.compute += time_run([&] { task_->run(place, unpacked.view, result.view); });
  }
  return result;
}

void SlabWorker::absorb(Placement place, const Pixels& in, Range channels) {
  for (place.channel = channels.begin; place.channel < channels.end; ++place.channel) {
    if (subject_.image.is_alpha(place.channel)) continue;
    const Volume unpacked = unpack(in, place.channel);
    ms_.compute += time_run([&] { task_->absorb(place, unpacked.view); });
  }
}

void SlabWorker::digest(Range channels) {
  for (Index channel = channels.begin; channel < channels.end; ++channel) {
    if (subject_.image.is_alpha(channel)) continue;
    ms_.compute += backend_.time_ms([&] { task_->digest(channel); });  // It cannot be repeated.
  }
}

std::optional<PixelBuffer> SlabWorker::upload(const Pixels& in) {
  std::optional<PixelBuffer> copy;
  ms_.upload += backend_.time_ms([&] { copy = copy_to(backend_, in); });
  return copy;
}

PixelBuffer SlabWorker::download(PixelBuffer out) {
  if (backend_.computes_in_host_memory()) return out;
  PixelBuffer copy(backend_.host_memory(), out.pixels);
  ms_.download += backend_.time_ms(
      [&] { backend_.download(out.pixels.data, copy.pixels.data, copy.pixels.bytes()); });
  return copy;
}

Volume SlabWorker::unpack(const Pixels& in, Index channel) {
  Volume volume = backend_.make_volume(in.extent);
  ms_.upload += backend_.time_ms([&] { backend_.unpack(in, channel, volume.view); });
  return volume;
}

double SlabWorker::time_run(const std::function<void()>& run) {
  const double first = backend_.time_ms(run);
  if (repeat_ == 0) return first;
  return median(backend_.time_runs(repeat_, run));
}

}  // namespace gpuimg
