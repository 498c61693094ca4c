#include "core/pipeline/image_job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/blame.hpp"
#include "core/cpu/convert_pixels.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "core/inspect/statistics.hpp"
#include "core/pipeline/channels.hpp"
#include "core/pipeline/filter_slabs.hpp"
#include "core/pipeline/scratch.hpp"
#include "core/pipeline/slab_stream.hpp"
#include "core/pipeline/verifier.hpp"
#include "core/preview/preview.hpp"
#include "core/stopwatch.hpp"

namespace gpuimg {
namespace {

class ImageJob {
 public:
  explicit ImageJob(JobContext& context)
      : context_(context),
        job_(context.job),
        result_(context.result),
        host_(context.host()),
        input_(context.input()) {
    if (!job_.preview.empty()) before_.emplace(input_, context.channels);
  }

  void convert() {
    JobOutput& output =
        start_output(with_channels(input_, context_.channels), ResultKind::unchanged);
    const ImageInfo& image = output.image();
    for_each_slab(input_, host_.limit(), 2, [&](const Slab& slab) {
      const PixelBuffer in = read(slab, host_);
      const bool same_layout = input_.channels == 1 || in.pixels.layout == output.layout();
      if (image.type == input_.type && image.channels == input_.channels && same_layout) {
        Pixels same = in.pixels;
        same.layout = output.layout();
        return write(output, slab, same);
      }
      const PixelBuffer out = output.make_buffer(slab, host_);
      result_.ms.compute += elapsed_ms([&] {
        for (Index c = 0; c < image.channels; ++c) {
          clipped_ += convert_channel(in.pixels, context_.channels.begin + c, out.pixels, c);
        }
      });
      write(output, slab, out.pixels);
    });
    finish();
  }

  void operate(const Filter& operation) {
    try {
      filter(operation);
      for (const SideResult& side : operation.side_results()) make_side_result(side);
    } catch (const NonFiniteInput&) {
      const Index count = measure(*context_.reader, host_.limit()).non_finite;
      if (count == 0) throw;
      throw Error(fmt::format("{} of its values {} NaN or infinite; replace them with --fill V",
                              count, count == 1 ? "is" : "are"));
    }
    finish();
  }

 private:
  Subject subject(MemoryPool& host) {
    Subject subject{input_, context_.options.per_plane,
                    [this, &host](Index bytes) {
                      return make_scratch(bytes, spare_bytes_, host, context_.scratch_folder());
                    },
                    context_.warn};
    if (!context_.options.channel.empty())
      subject.image.colour = ColourModel::none;  // Alpha is data then.
    return subject;
  }

  void filter(const Filter& operation) {
    const Subject input = subject(host_);
    const int repeat = context_.repeat();
    SlabWorker worker(*context_.backends.main, operation.plan(input, *context_.backends.main),
                      input, repeat);
    std::optional<Verifier> verifier;
    if (context_.backends.other != nullptr)
      verifier.emplace(*context_.backends.other, operation, input, repeat);

    const Task& task = worker.task();
    ImageInfo image = with_channels(input_, context_.channels);
    image.extent = task.output_extent();
    image.geometry.move_origin_to(task.output_origin());
    JobOutput& output = start_output(image, task.removes_mean() ? ResultKind::zero_mean
                                            : task.keeps_mean() ? ResultKind::filtered
                                                                : ResultKind::rescaled);
    const Index slabs = stream(worker, verifier ? &*verifier : nullptr, context_.channels, output);

    result_.ms.upload += worker.ms().upload;
    result_.ms.compute = worker.ms().compute;
    result_.ms.download += worker.ms().download;
    result_.results = task.results();
    result_.results.emplace_back("slabs", slabs);
    if (verifier) {
      context_.require_agreement(verifier->result(worker), worker.ms().compute,
                                 verifier->worker().ms().compute);
    }
  }

  void make_side_result(const SideResult& side) {
    const auto path = job_.side_outputs.find(side.name);
    const bool is_saved = path != job_.side_outputs.end();
    if (!is_saved && !before_) return;
    host_.release_spares();
    const auto cpu = make_cpu_backend({.host_bytes = host_.limit()});
    const Subject input = subject(cpu->host_memory());

    Range channels = context_.channels;
    if (input.image.is_alpha(channels.end - 1)) --channels.end;
    if (!side.for_each_channel) channels.end = channels.begin + 1;
    const bool floats = !is_saved || is_float(nearest_writable_type(path->second, PixelType::f32));
    SlabWorker worker(*cpu, side.plan(input, *cpu, floats ? 0 : 255), input, 0);
    const bool is_rgb = channels.size() == 3 && input.image.colour != ColourModel::none;
    JobOutput& output = context_.outputs.emplace_back(
        ImageInfo{.extent = worker.task().output_extent(),
                  .channels = channels.size(),
                  .frames = side.for_each_channel && is_saved ? input_.frames : 1,
                  .type = floats ? PixelType::f32 : PixelType::u8,
                  .colour = is_rgb ? ColourModel::rgb : ColourModel::none});
    if (is_saved)
      output.write_to(path->second, false, context_.options.write, context_.files, context_.warn);
    if (before_) output.show_as(side.look);
    stream(worker, nullptr, channels, output);
    if (before_) side_panels_.push_back(panel_of(side.name, output.thumbnail().value()));
  }

  // Takes all frames through `worker`. Returns the number of slabs in a frame.
  Index stream(SlabWorker& worker, Verifier* verifier, Range channels, JobOutput& output) {
    const ImageInfo& image = output.image();
    const FilterSlabs cut = plan_filter_slabs(worker, verifier, input_, image);
    const SlabPlan& plan = cut.plan;
    spare_bytes_ = cut.spare_bytes;
    SlabStream::Seen seen;
    if (before_) seen = std::bind_front(&Thumbnail::add, &*before_);
    SlabStream slabs(context_, worker, output, cut.is_overlapped, seen);

    const Index passes = worker.task().needs_first_pass(plan.largest()) ? 2 : 1;
    const Index per_frame = passes * plan.count(), steps = image.frames * per_frame;
    const auto place_of = [&](Index step) {
      return worker.place(plan.slab(step / per_frame, step % plan.count()));
    };
    for (Index step = 0; step < steps; ++step) {
      const Placement place = place_of(step);
      SlabStream::Input in = slabs.fetch(
          place.input, step + 1 < steps ? std::optional(place_of(step + 1).input) : std::nullopt);
      if (passes == 2 && step % per_frame < plan.count()) {
        worker.absorb(place, in.on_back_end, channels);
        if (verifier != nullptr) verifier->absorb(place, in.stored.value().pixels, channels);
        if (step % per_frame + 1 < plan.count()) continue;
        in = {};
        worker.digest(channels);
        if (verifier != nullptr) verifier->worker().digest(channels);
        continue;
      }
      PixelBuffer out = output.make_buffer(place.output, worker.backend().memory());
      const Index clipped = worker.process(
          place, in.on_back_end, channels, out.pixels,
          [&](Index channel, auto floats, auto result) {
            if (verifier != nullptr)
              verifier->check(worker, place, in.stored.value().pixels, channel, floats, result);
          });
      slabs.deliver(place.output, std::move(out));
      if (&output != &context_.outputs.front()) continue;
      clipped_ += clipped;
      context_.progress(static_cast<double>(step + 1) / static_cast<double>(steps));
    }
    slabs.finish();
    return plan.count();
  }

  JobOutput& start_output(ImageInfo image, ResultKind kind) {
    kind_ = kind;
    JobOutput& output = context_.start_output(std::move(image), kind);
    if (before_) output.show_as(Look::picture);
    return output;
  }

  PixelBuffer read(const Slab& slab, MemoryPool& host) {
    PixelBuffer buffer = context_.read(slab, host);
    if (before_) before_->add(slab, buffer.pixels);
    return buffer;
  }

  void write(JobOutput& output, const Slab& slab, const Pixels& pixels) {
    output.write(slab, pixels);
    rows_done_ += pixels.extent.rows();
    context_.progress(static_cast<double>(rows_done_) /
                      static_cast<double>(output.image().extent.rows() * output.image().frames));
  }

  void finish() {
    const ImageInfo& image = context_.outputs.front().image();
    warn_of_clipping(clipped_, image.extent.voxels() * image.channels * image.frames, image.type,
                     kind_, context_.warn);
    if (before_) {
      blaming(job_.preview, [&] {
        before_and_after(*before_, std::move(side_panels_),
                         context_.outputs.front().thumbnail().value(),
                         kind_ != ResultKind::zero_mean)
            .write(job_.preview, context_.files);
      });
    }
    context_.finish();
  }

  JobContext& context_;
  const Job& job_;
  JobResult& result_;
  MemoryPool& host_;
  const ImageInfo& input_;
  ResultKind kind_ = ResultKind::unchanged;
  std::optional<Thumbnail> before_;  // Only for a preview.
  std::vector<Panel> side_panels_;
  Index clipped_ = 0, rows_done_ = 0, spare_bytes_ = 0;
};

}  // namespace

void run_conversion(JobContext& context) { ImageJob(context).convert(); }

void run_filter(JobContext& context, const Filter& filter) { ImageJob(context).operate(filter); }

}  // namespace gpuimg
