#include "core/pipeline/input_frame.hpp"

#include <utility>

#include "core/image/slab_plan.hpp"
#include "core/pipeline/channels.hpp"
#include "core/pipeline/scratch.hpp"
#include "core/pipeline/upload.hpp"

namespace gpuimg {
namespace {

Index planes_of(const JobContext& context) {
  return context.options.per_plane ? context.input().extent.z : 1;
}

// Brings `values` to the host in pieces, so that little memory is needed beside them. Returns
// how many were clamped.
Index for_each_piece(Backend& backend, View<const float> values, const Slab& slab, PixelType type,
                     ChannelLayout layout, const InputFrame::Seen& take) {
  const Index most = std::min(backend.memory().limit(), backend.host_memory().limit()) / 256;
  const SlabPlan plan(values.extent, [&](Extent piece) {
    return piece.rows() == 1 || piece.voxels() <= std::min<Index>(most, 1 << 22);
  });
  Index clipped = 0;
  for (Index i = 0; i < plan.count(); ++i) {
    const Slab part = plan.slab(slab.frame, i);
    const PixelBuffer packed(backend.memory(), type, layout, part.extent(values.extent.x), 1);
    const PixelBuffer copy(backend.host_memory(), packed.pixels);
    clipped += backend.pack(crop(values, Slab::whole(values.extent), part), packed.pixels, 0);
    backend.download(packed.pixels.data, copy.pixels.data, copy.pixels.bytes());
    take({slab.frame, part.z.moved_by(slab.z.begin), part.y.moved_by(slab.y.begin)}, copy.pixels);
  }
  return clipped;
}

}  // namespace

InputFrame::InputFrame(JobContext& context, Backend& backend, Index number, Seen seen)
    : context_(context),
      backend_(backend),
      reader_(*context.reader),
      channel_(grey_channel(context.input(), context.channels)),
      number_(number),
      seen_(std::move(seen)) {
  warn_of_mixed_channels(context.input(), context.channels, context.warn);
}

InputFrame::InputFrame(InputFrame& frame, Reader& mask, Seen seen)
    : context_(frame.context_),
      backend_(frame.backend_),
      reader_(mask),
      timed_(&frame),
      channel_(grey_channel(mask.info(), {0, mask.info().channels})),
      number_(mask.info().extent.z > 1 ? frame.number_ % planes_of(context_) : 0),
      seen_(std::move(seen)) {}

Index InputFrame::count(const JobContext& context) {
  return context.input().frames * planes_of(context);
}

Slab InputFrame::in_input(Slab slab) const {
  return {number_ / planes_of(context_), slab.z.moved_by(number_ % planes_of(context_)), slab.y};
}

Stopwatch InputFrame::start_run() {
  off_clock_ms_ = 0;
  scratch_bytes_ = 0;
  return {};
}

double InputFrame::end_run(const Stopwatch& watch) {
  backend_.wait();
  return watch.ms() - off_clock_ms_;
}

void InputFrame::end_first_run() {
  side_outputs_.clear();
  seen_ = nullptr;
  if (&backend_ != context_.backends.main) return;
  context_.result.ms.read += ms_.read;
  context_.result.ms.upload += ms_.upload;
  context_.result.ms.download += ms_.download;
}

std::vector<Slab> InputFrame::cut(Extent grid, const Cost& cost) {
  const SlabPlan plan(grid, [&](Extent slab) {
    // On its way to a device, a slab lies on the host as it is stored, with about as much of halo.
    const Index loaded = slab.voxels() * voxel_bytes(reader_.info());
    return fits(cost(slab)) && (backend_.computes_in_host_memory() || slab.rows() == 1 ||
                                2 * loaded + scratch_bytes_ <= backend_.host_memory().limit());
  });
  slabs_ = std::max(slabs_, plan.count());
  return plan.slabs();
}

Index InputFrame::load_bytes(Extent slab) const {
  return slab.voxels() * voxel_bytes(reader_.info()) + volume_bytes(slab);
}

View<const float> InputFrame::load(const Slab& slab) {
  const auto holds = [](Range all, Range part) {
    return all.begin <= part.begin && part.end <= all.end;
  };
  // Only when all is loaded, or a slab that is kept would be larger than was planned for.
  if (loaded_.memory && timed_->slabs_ == 1 && holds(loaded_slab_.z, slab.z) &&
      holds(loaded_slab_.y, slab.y)) {
    return crop(loaded_.view, loaded_slab_, slab);
  }
  loaded_ = {};
  loaded_slab_ = slab;
  std::optional<PixelBuffer> stored;
  const bool is_input = timed_ == this;
  std::optional<Pixels> pixels =
      is_input ? context_.decoded_on(backend_, in_input(slab)) : std::nullopt;
  if (!pixels) {
    off_the_clock(timed_->ms_.read, [&] {
      MemoryPool& host = backend_.host_memory();
      stored =
          is_input ? context_.take(in_input(slab), host) : read_slab(reader_, in_input(slab), host);
    });
  }
  off_the_clock(timed_->ms_.upload, [&] {
    if (stored) {
      if (auto copy = copy_to(backend_, stored->pixels)) stored = std::move(copy);
      pixels = stored->pixels;
    }
    loaded_ = backend_.make_volume(pixels->extent);
    backend_.unpack(*pixels, channel_, loaded_.view);
  });
  stored.reset();
  if (seen_) {
    off_the_clock(timed_->ms_.download, [&] {
      for_each_piece(backend_, loaded_.view, in_input(slab), PixelType::f32, ChannelLayout::planar,
                     seen_);
    });
  }
  return loaded_.view;
}

void InputFrame::unload() {
  // Repeated runs would only read it again.
  if (context_.repeat() == 0 || timed_->slabs_ > 1) loaded_ = {};
}

std::unique_ptr<Scratch> InputFrame::make_scratch(Index bytes) {
  const Index share = backend_.host_memory().limit() / 4;
  Index spare = share - scratch_bytes_;
  auto scratch =
      gpuimg::make_scratch(bytes, spare, backend_.host_memory(), context_.scratch_folder());
  scratch_bytes_ = share - spare;
  return scratch;
}

void InputFrame::downloading(const std::function<void()>& copy) {
  off_the_clock(timed_->ms_.download, copy);
}

bool InputFrame::wants(const std::string& side_output) const {
  const auto found = side_outputs_.find(side_output);
  return found != side_outputs_.end() && (found->second.output != nullptr || found->second.seen);
}

void InputFrame::deliver(const std::string& side_output, const Slab& slab,
                         View<const float> values) {
  const Receiver& receiver = side_outputs_.at(side_output);
  if (receiver.seen) {
    downloading([&] {
      for_each_piece(backend_, values, in_input(slab), PixelType::f32, ChannelLayout::planar,
                     receiver.seen);
    });
  }
  if (receiver.output == nullptr) return;
  JobOutput& output = *receiver.output;
  const double written = output.write_ms();
  downloading([&] {
    clipped_ += for_each_piece(
        backend_, values, in_input(slab), output.image().type, output.layout(),
        [&](const Slab& piece, const Pixels& pixels) { output.write(piece, pixels); });
  });
  ms_.download -= output.write_ms() - written;
}

void InputFrame::off_the_clock(double& stage_ms, const std::function<void()>& work) {
  backend_.wait();
  const Stopwatch watch;
  work();
  backend_.wait();
  const double ms = watch.ms();
  stage_ms += ms;
  timed_->off_clock_ms_ += ms;
}

}  // namespace gpuimg
