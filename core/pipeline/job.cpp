#include "core/pipeline/job.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "core/cpu/convert_pixels.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "core/inspect/statistics.hpp"
#include "core/pipeline/blame.hpp"
#include "core/pipeline/channels.hpp"
#include "core/pipeline/job_output.hpp"
#include "core/pipeline/output_type.hpp"
#include "core/pipeline/scratch.hpp"
#include "core/pipeline/slab_plan.hpp"
#include "core/pipeline/verifier.hpp"
#include "core/preview/preview.hpp"
#include "core/stopwatch.hpp"

namespace gpuimg {
namespace {

class JobRun {
 public:
  JobRun(const Job& job, const JobOptions& options, Backends backends,
         const std::function<void(double)>& progress, JobResult& result)
      : job_(job),
        options_(options),
        backends_(backends),
        progress_(progress),
        result_(result),
        host_(backends.main->host_memory()) {
    result_.ms.read = elapsed_ms([&] { reader_ = open_reader(job.input, options.read, warn_); });
    input_ = reader_->info();
    result_.shape = input_.extent;
    channels_ = pick_channels(input_, options.channel);
    if (!options.channel.empty()) result_.channel = describe_channel(input_, channels_.begin);
    if (!job.preview.empty()) before_.emplace(input_, channels_);
  }

  void convert() {
    JobOutput& output = start_output(with_channels(input_, channels_), ResultKind::unchanged);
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
          clipped_ += convert_channel(in.pixels, channels_.begin + c, out.pixels, c);
        }
      });
      write(output, slab, out.pixels);
    });
    finish();
  }

  void operate(const Operation& operation) {
    try {
      filter(operation);
      for (const SideResult& side : operation.side_results()) make_side_result(side);
    } catch (const NonFiniteInput&) {
      const Index count = measure(*reader_, host_.limit()).non_finite;
      if (count == 0) throw;
      throw Error(fmt::format("{} of its values {} NaN or infinite; replace them with --fill V",
                              count, count == 1 ? "is" : "are"));
    }
    finish();
  }

 private:
  Subject subject(MemoryPool& host) {
    Subject subject{input_, options_.per_plane, [this, &host](Index bytes) {
                      const auto folder = std::filesystem::absolute(job_.output).parent_path();
                      return make_scratch(bytes, spare_bytes_, host, folder);
                    }};
    if (!options_.channel.empty()) subject.image.colour = ColourModel::none;  // Alpha is data then.
    return subject;
  }

  void filter(const Operation& operation) {
    const Subject input = subject(host_);
    // A cold run's time is mostly the loading of kernels, which would say nothing of the speed-up.
    const int repeat = std::max(options_.repeat, backends_.other != nullptr ? 1 : 0);
    SlabWorker worker(*backends_.main, operation.plan(input, *backends_.main), input, repeat);
    std::optional<Verifier> verifier;
    if (backends_.other != nullptr) verifier.emplace(*backends_.other, operation, input, repeat);

    const Task& task = worker.task();
    ImageInfo image = with_channels(input_, channels_);
    image.extent = task.output_extent();
    image.geometry.move_origin_to(task.output_origin());
    JobOutput& output =
        start_output(image, task.removes_mean() ? ResultKind::zero_mean : ResultKind::filtered);
    const Index slabs = stream(worker, verifier ? &*verifier : nullptr, channels_, output);

    result_.ms.upload = worker.ms().upload;
    result_.ms.compute = worker.ms().compute;
    result_.ms.download = worker.ms().download;
    result_.results = task.results();
    result_.results.emplace_back("slabs", slabs);
    if (verifier) require_agreement(verifier->result(worker));
  }

  void make_side_result(const SideResult& side) {
    const auto path = job_.side_outputs.find(side.name);
    const bool is_saved = path != job_.side_outputs.end();
    if (!is_saved && !before_) return;
    host_.release_spares();
    const auto cpu = make_cpu_backend({.host_bytes = host_.limit()});
    const Subject input = subject(cpu->host_memory());

    Range channels = channels_;
    if (input.image.is_alpha(channels.end - 1)) --channels.end;
    if (!side.for_each_channel) channels.end = channels.begin + 1;
    const bool floats = !is_saved || is_float(nearest_writable_type(path->second, PixelType::f32));
    SlabWorker worker(*cpu, side.plan(input, *cpu, floats ? 0 : 255), input, 0);
    const bool is_rgb = channels.size() == 3 && input.image.colour != ColourModel::none;
    JobOutput& output = outputs_.emplace_back(
        ImageInfo{.extent = worker.task().output_extent(),
                  .channels = channels.size(),
                  .frames = side.for_each_channel && is_saved ? input_.frames : 1,
                  .type = floats ? PixelType::f32 : PixelType::u8,
                  .colour = is_rgb ? ColourModel::rgb : ColourModel::none});
    if (is_saved) output.write_to(path->second, false, options_.write, files_, warn_);
    if (before_) output.show_as(side.look);
    stream(worker, nullptr, channels, output);
    if (before_) side_panels_.push_back(panel_of(side.name, output.thumbnail().value()));
  }

  // Takes all frames through `worker`, in the largest slabs that fit. Returns their number a frame.
  Index stream(SlabWorker& worker, Verifier* verifier, Range channels, JobOutput& output) {
    MemoryPool& host = worker.backend().host_memory();
    const ImageInfo& image = output.image();
    const SlabPlan plan(
        image.extent, [&](Extent slab) { return spare_after(slab, worker, verifier, image) >= 0; });
    spare_bytes_ = spare_after(plan.largest(), worker, verifier, image);
    for (Index frame = 0; frame < image.frames; ++frame) {
      if (worker.task().needs_first_pass(plan.largest())) {
        for (Index index = 0; index < plan.count(); ++index) {
          const Placement place = worker.place(plan.slab(frame, index));
          const PixelBuffer in = read(place.input, host);
          worker.absorb(place, in.pixels, channels);
          if (verifier != nullptr) verifier->worker().absorb(place, in.pixels, channels);
        }
        worker.digest(channels);
        if (verifier != nullptr) verifier->worker().digest(channels);
      }
      for (Index index = 0; index < plan.count(); ++index) {
        const Placement place = worker.place(plan.slab(frame, index));
        const PixelBuffer in = read(place.input, host);
        const PixelBuffer out = output.make_buffer(place.output, host);
        const Index clipped = worker.process(
            place, in.pixels, channels, out.pixels, [&](Index channel, auto floats, auto result) {
              if (verifier != nullptr)
                verifier->check(worker, place, in.pixels, channel, floats, result);
            });
        if (&output == &outputs_.front()) clipped_ += clipped;
        write(output, place.output, out.pixels);
      }
    }
    return plan.count();
  }

  // The host memory that such slabs leave for scratch; negative if they do not fit.
  Index spare_after(Extent slab, const SlabWorker& worker, const Verifier* verifier,
                    const ImageInfo& output) const {
    Backend& backend = worker.backend();
    const Index stored = worker.input_extent_for(slab).voxels() * voxel_bytes(input_) +
                         slab.voxels() * voxel_bytes(output);
    const Index computing = stored + worker.compute_bytes(slab) +
                            (verifier != nullptr ? verifier->bytes_needed(slab, input_) : 0);
    if (computing > backend.memory().limit()) return -1;
    if (verifier != nullptr && computing > backends_.other->memory().limit()) return -1;
    const Index limit = backend.host_memory().limit();
    if (backend.computes_in_host_memory() || verifier != nullptr) return limit - computing;
    // Scratch passes through the host on its way to and from a device.
    return limit - stored - (worker.task().needs_first_pass(slab) ? 4 * volume_bytes(slab) : 0);
  }

  JobOutput& start_output(ImageInfo image, ResultKind kind) {
    kind_ = kind;
    image.type = options_.type ? *options_.type : blaming(job_.output, [&] {
      return default_output_type(job_.output, input_.type, kind, warn_);
    });
    JobOutput& output = outputs_.emplace_back(std::move(image));
    output.write_to(job_.output, job_.as_slices, options_.write, files_, warn_);
    if (before_) output.show_as(Look::picture);
    return output;
  }

  PixelBuffer read(const Slab& slab, MemoryPool& host) {
    const Stopwatch watch;
    PixelBuffer buffer = read_slab(*reader_, slab, host);
    result_.ms.read += watch.ms();
    if (before_) before_->add(slab, buffer.pixels);
    return buffer;
  }

  void write(JobOutput& output, const Slab& slab, const Pixels& pixels) {
    output.write(slab, pixels);
    if (&output != &outputs_.front()) return;
    rows_done_ += pixels.extent.rows();
    progress_(static_cast<double>(rows_done_) /
              static_cast<double>(output.image().extent.rows() * output.image().frames));
  }

  void require_agreement(const Verification& verification) {
    result_.verification = verification;
    if (verification.agrees()) return;
    throw Error(fmt::format(
        "the back ends differ by {:.3g}, more than the {:.3g} allowed; use --backend cpu and "
        "report this",
        verification.difference, verification.tolerance));
  }

  void finish() {
    const ImageInfo& image = outputs_.front().image();
    warn_of_clipping(clipped_, image.extent.voxels() * image.channels * image.frames, image.type,
                     kind_, warn_);
    if (before_) {
      blaming(job_.preview, [&] {
        before_and_after(*before_, std::move(side_panels_), outputs_.front().thumbnail().value(),
                         kind_ != ResultKind::zero_mean)
            .write(job_.preview, files_);
      });
    }
    for (JobOutput& output : outputs_) output.finish();
    blaming(job_.output, [&] { result_.ms.write += elapsed_ms([&] { files_.commit(); }); });
    for (const JobOutput& output : outputs_) {
      result_.ms.write += output.write_ms();
      std::ranges::copy(output.files(), std::back_inserter(result_.outputs));
    }
    if (before_) result_.outputs.push_back(job_.preview);
  }

  const Job& job_;
  const JobOptions& options_;
  Backends backends_;
  const std::function<void(double)>& progress_;
  JobResult& result_;
  MemoryPool& host_;
  Warn warn_ = [this](const std::string& warning) { result_.warnings.push_back(warning); };

  std::unique_ptr<Reader> reader_;
  ImageInfo input_;
  Range channels_;
  ResultKind kind_ = ResultKind::unchanged;
  StagedFiles files_;
  std::list<JobOutput> outputs_;     // The main one first.
  std::optional<Thumbnail> before_;  // Only for a preview.
  std::vector<Panel> side_panels_;
  Index clipped_ = 0, rows_done_ = 0, spare_bytes_ = 0;
};

}  // namespace

JobResult run_job(const Job& job, const Operation* operation, const JobOptions& options,
                  Backends backends, const std::function<void(double)>& progress) {
  JobResult result{.input = job.input};
  try {
    blaming(job.input, [&] {
      JobRun run(job, options, backends, progress, result);
      operation != nullptr ? run.operate(*operation) : run.convert();
    });
  } catch (const FileError& error) {
    result.error = error.what();
  }
  return result;
}

double estimate_cpu_ms(const Job& job, const Operation& operation, const JobOptions& options,
                       Backend& cpu) {
  try {
    const Subject subject{open_reader(job.input, options.read, [](const auto&) {})->info(),
                          options.per_plane};
    const Index runs = pick_channels(subject.image, options.channel).size() * subject.image.frames *
                       (options.repeat + 1);
    return operation.plan(subject, cpu)->estimated_ms() * static_cast<double>(runs);
  } catch (const std::exception&) {
    return 0;
  }
}

}  // namespace gpuimg
