#include "core/pipeline/job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/cpu/convert_pixels.hpp"
#include "core/io/slices.hpp"
#include "core/pipeline/blame.hpp"
#include "core/pipeline/channels.hpp"
#include "core/pipeline/output_type.hpp"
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
    output_ = with_channels(input_, channels_);
  }

  void convert() {
    start_output(ResultKind::unchanged);
    for_each_slab(input_, host_.limit(), 2, [&](const Slab& slab) {
      const PixelBuffer in = read(slab);
      const bool same_layout = input_.channels == 1 || in.pixels.layout == writer_->layout();
      if (output_.type == input_.type && output_.channels == input_.channels && same_layout) {
        Pixels same = in.pixels;
        same.layout = writer_->layout();
        return write(slab, same);
      }
      const PixelBuffer out = make_output_buffer(slab);
      result_.ms.compute += elapsed_ms([&] {
        for (Index c = 0; c < output_.channels; ++c) {
          clipped_ += convert_channel(in.pixels, channels_.begin + c, out.pixels, c);
        }
      });
      write(slab, out.pixels);
    });
    finish();
  }

  void filter(const Operation& operation) {
    Subject subject{input_, options_.per_plane};
    if (!options_.channel.empty()) subject.image.colour = ColourModel::none;  // Alpha is data then.
    // A cold run's time is mostly the loading of kernels, which would say nothing of the speed-up.
    const int repeat = std::max(options_.repeat, backends_.other != nullptr ? 1 : 0);
    SlabWorker worker(*backends_.main, operation, subject, repeat);
    std::optional<Verifier> verifier;
    if (backends_.other != nullptr) verifier.emplace(*backends_.other, operation, subject, repeat);

    const Task& task = worker.task();
    output_.extent = task.output_extent();
    output_.geometry.move_origin_to(task.output_origin());
    const SlabPlan plan(output_.extent, [&](Extent slab) { return fits(slab, worker, verifier); });
    start_output(task.removes_mean() ? ResultKind::zero_mean : ResultKind::filtered);

    for (Index index = 0; index < input_.frames * plan.count(); ++index) {
      const Placement place = worker.place(plan.slab(index / plan.count(), index % plan.count()));
      const PixelBuffer in = read(place.input);
      const PixelBuffer out = make_output_buffer(place.output);
      clipped_ += worker.process(
          place, in.pixels, channels_, out.pixels, [&](Index channel, auto floats, auto result) {
            if (verifier) verifier->check(worker, place, in.pixels, channel, floats, result);
          });
      write(place.output, out.pixels);
    }

    result_.ms.upload = worker.ms().upload;
    result_.ms.compute = worker.ms().compute;
    result_.ms.download = worker.ms().download;
    result_.results = task.results();
    result_.results.emplace_back("slabs", plan.count());
    if (verifier) require_agreement(verifier->result(worker));
    finish();
  }

 private:
  bool fits(Extent slab, const SlabWorker& worker, const std::optional<Verifier>& verifier) const {
    // The widest type, until the output's is known.
    const Index out_bytes =
        size_of(options_.type.value_or(size_of(input_.type) > 4 ? input_.type : PixelType::f32));
    const Index stored = worker.input_extent_for(slab).voxels() * voxel_bytes(input_) +
                         slab.voxels() * output_.channels * out_bytes;
    const Index computing = stored + worker.compute_bytes(slab);
    if (!verifier) {
      return computing <= backends_.main->memory().limit() && stored <= host_.limit();
    }
    return computing + verifier->bytes_needed(slab, input_) <=
           std::min(backends_.main->memory().limit(), backends_.other->memory().limit());
  }

  void start_output(ResultKind kind) {
    kind_ = kind;
    blaming(job_.output, [&] {
      output_.type = options_.type ? *options_.type
                                   : default_output_type(job_.output, input_.type, kind, warn_);
      result_.ms.write += elapsed_ms([&] {
        writer_ = (job_.as_slices ? create_slices : create_writer)(job_.output, output_,
                                                                   options_.write, files_, warn_);
      });
    });
    if (!job_.preview.empty()) {
      before_.emplace(input_, channels_);
      after_.emplace(output_, Range{0, output_.channels});
    }
  }

  PixelBuffer read(const Slab& slab) {
    const Stopwatch watch;
    PixelBuffer buffer = read_slab(*reader_, slab, host_);
    result_.ms.read += watch.ms();
    if (before_) before_->add(slab, buffer.pixels);
    return buffer;
  }

  PixelBuffer make_output_buffer(const Slab& slab) {
    return {host_, output_.type, writer_->layout(), slab.extent(output_.extent.x),
            output_.channels};
  }

  void write(const Slab& slab, const Pixels& pixels) {
    blaming(job_.output,
            [&] { result_.ms.write += elapsed_ms([&] { writer_->write(slab, pixels); }); });
    if (after_) after_->add(slab, pixels);
    rows_done_ += pixels.extent.rows();
    progress_(static_cast<double>(rows_done_) /
              static_cast<double>(output_.extent.rows() * output_.frames));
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
    warn_of_clipping(clipped_, output_.extent.voxels() * output_.channels * output_.frames,
                     output_.type, kind_, warn_);
    if (after_) {
      blaming(job_.preview, [&] {
        const bool shares_range = kind_ != ResultKind::zero_mean;
        before_and_after(*before_, *after_, shares_range).write(job_.preview, files_);
      });
    }
    blaming(job_.output, [&] {
      result_.ms.write += elapsed_ms([&] {
        writer_->finish();
        files_.commit();
      });
    });
    if (job_.as_slices) {
      result_.outputs.push_back(std::filesystem::path(job_.output).parent_path());
    } else {
      for (const auto& file : files_written_for(job_.output)) {
        if (std::filesystem::exists(file)) result_.outputs.push_back(file);
      }
    }
    if (after_) result_.outputs.push_back(job_.preview);
  }

  const Job& job_;
  const JobOptions& options_;
  Backends backends_;
  const std::function<void(double)>& progress_;
  JobResult& result_;
  MemoryPool& host_;
  Warn warn_ = [this](const std::string& warning) { result_.warnings.push_back(warning); };

  std::unique_ptr<Reader> reader_;
  ImageInfo input_, output_;
  Range channels_;
  ResultKind kind_ = ResultKind::unchanged;
  StagedFiles files_;
  std::unique_ptr<Writer> writer_;
  std::optional<Thumbnail> before_, after_;
  Index clipped_ = 0, rows_done_ = 0;
};

}  // namespace

JobResult run_job(const Job& job, const Operation* operation, const JobOptions& options,
                  Backends backends, const std::function<void(double)>& progress) {
  JobResult result{.input = job.input};
  try {
    blaming(job.input, [&] {
      JobRun run(job, options, backends, progress, result);
      operation != nullptr ? run.filter(*operation) : run.convert();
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
