#include "cli/batch_command.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/log.hpp"
#include "cli/progress.hpp"
#include "cli/shared_options.hpp"

namespace gpuimg {
namespace {

constexpr std::array<std::string_view, 3> backend_names{"auto", "cuda", "cpu"};
constexpr std::array<std::string_view, 2> point_style_names{"plain", "napari"};

struct ProductHelp {
  std::string_view file, format;
};
constexpr std::array<ProductHelp, 3> product_help{
    {{"A file", "the input's"},
     {"A .csv table, - to print it, an image file", "csv"},
     {"A .txt (COLMAP), .key, .npz or .csv file", "txt, as a.jpg.txt"}}};

// "12 points to ", or nothing for an image.
std::string amount_in(const JobResult& item) {
  for (const auto& [name, value] : item.results) {
    if (name == "points") return count_of(std::get<Index>(value), "point") + " to ";
    if (name == "features") return count_of(std::get<Index>(value), "feature") + " to ";
    if (name == "matches") return count_of(std::get<Index>(value), "pair") + " to ";
  }
  return "";
}

class Messages final : public BatchObserver {
 public:
  explicit Messages(std::FILE* verdicts) : verdicts_(verdicts) {}

  void started(Index jobs, Index passed_over, const BackendChoice& backends) override {
    where_ = fmt::format("{} ({})", backends.main->name(), backends.main->device_name());
    if (!backends.reason.empty()) where_ += ", since " + backends.reason;
    // One file's run says it once at its end, so that a failure is a single line.
    if (jobs > 1) log_info(fmt::format("{} on {}", count_of(jobs, "file"), where_));
    if (jobs > 0 && passed_over > 0) {
      log_info(fmt::format("passing over {}", count_of(passed_over, "hidden or unknown file")));
    }
    bar_.emplace(jobs);
  }

  void progressed(double jobs_done) override { bar_->update(jobs_done); }

  void finished(const JobResult& result) override {
    const bool has_news = result.error || !result.warnings.empty() || result.verification;
    if (has_news || verbosity().verbose) bar_->clear();
    if (const auto& check = result.verification) {
      fmt::print(
          verdicts_,
          "{}: cpu {:.3f} ms, cuda {:.3f} ms, speed-up {:.1f}x, {} {:.3g} (allowed {:.3g})\n",
          printable(result.input), check->cpu_ms, check->cuda_ms, check->cpu_ms / check->cuda_ms,
          check->measure, check->difference, check->tolerance);
    }
    if (result.error) return log_error(*result.error);
    for (const std::string& warning : result.warnings) log_warning(result.input + ": " + warning);
    if (!result.channel.empty() && result.channel != channel_) {
      bar_->clear();
      channel_ = result.channel;
      log_info("working on channel " + channel_);
    }
    const StageTimes& ms = result.ms;
    log_detail(fmt::format(
        "{} -> {}: read {:.1f}, upload {:.1f}, compute {:.3f}, download {:.1f}, write {:.1f} ms",
        result.input, result.outputs.front(), ms.read, ms.upload, ms.compute, ms.download,
        ms.write));
  }

  void summarise(const Report& report) {
    bar_->clear();
    const Index failed = report.failed(), done = std::ssize(report.items) - failed;
    if (report.items.size() > 1) {
      log_info(fmt::format("{} done, {} failed, in {:.2f} s", done, failed, report.wall_s));
    } else if (done == 1) {
      const JobResult& item = report.items.front();
      log_info(fmt::format("wrote {}{} in {:.2f} s (compute {:.3f} ms) on {}", amount_in(item),
                           item.outputs.front(), report.wall_s, item.ms.compute, where_));
    }
  }

 private:
  std::FILE* verdicts_;
  std::string where_, channel_;
  std::optional<ProgressBar> bar_;
};

void add_batch_options(Options& options, BatchOptions& batch, bool has_operation) {
  JobOptions& job = batch.job;
  const ProductHelp& help = product_help.at(static_cast<int>(batch.product));
  options.group("Input and output");
  options.positionals("INPUT", batch.inputs, "Files or folders").required();
  options
      .text("-o,--output", "PATH", batch.output,
            std::string(help.file) +
                ", a folder (end it with /), or a pattern with {stem}, {name} or {dir}")
      .required();
  options.flag("-r,--recursive", batch.recursive, "Descend into subfolders");
  options.text("--format", "EXT", batch.format,
               fmt::format("Format in an output folder (default: {})", help.format));
  if (batch.product == Product::points) {
    options.choice("--points", job.point_style, point_style_names, "The table's columns");
  }
  if (batch.product != Product::features) {
    options.choice("--type", job.type, pixel_type_names,
                   "Output type; rounds and clamps, never rescales (default: the input's; f32 for "
                   ".vol, biascorrect and signed results)");
    options.integer("--quality", job.write.quality, 1, 100, "JPEG quality");
    options.flag("--compress", job.write.compress, "Deflate TIFF, NRRD and MetaImage outputs");
  }
  options.text("--channel", "N|NAME", job.channel, "Work on one channel, such as 1 or green");
  options.flag("--per-plane", job.per_plane, "Treat each z plane as its own 2-D image");
  options.text("--preview", "FILE.png", batch.preview, "A picture of input and result");
  options.text("--report", "FILE", batch.report, "Timing report, .json or .csv");
  add_read_options(options, job.read);

  add_machine_options(options, batch.machine, has_operation ? &job.repeat : nullptr);
}

}  // namespace

void add_machine_options(Options& options, MachineOptions& machine, int* repeat) {
  options.group("Machine");
  options.choice("--backend", machine.backend, backend_names,
                 "auto takes the GPU unless there is none or the job is tiny");
  options.integer("--device", machine.device, 0, 1023, "Which GPU");
  options.integer("--threads", machine.threads, 1, 4096, "CPU threads (default: every core)");
  add_memory_option(options, machine.memory);
  if (repeat != nullptr) {
    options.integer("--repeat", *repeat, 1, 10'000, "Report the median of N warm runs");
    options.flag("--verify", machine.verify, "Run both back ends and compare times and results");
  }
  add_verbosity_options(options);
}

ExitStatus run_with_messages(const std::string& output,
                             const std::function<Report(BatchObserver&)>& run) {
  Messages messages(output == standard_output ? stderr : stdout);
  const Report report = run(messages);
  messages.summarise(report);
  return report.failed() > 0 ? ExitStatus::failed : ExitStatus::done;
}

Action define_batch(Options& options, OperationFactory factory, Product product) {
  auto batch = std::make_shared<BatchOptions>();  // Shared: parsing happens after we return.
  batch->product = product;
  add_batch_options(options, *batch, factory != nullptr);
  return [batch, factory = std::move(factory)](const Invocation& invocation) {
    batch->command = invocation.arguments;
    const auto operation = factory ? factory(*batch) : nullptr;
    return run_with_messages(batch->output, [&](BatchObserver& observer) {
      return run_batch(*batch, operation.get(), invocation.gpu, observer);
    });
  };
}

}  // namespace gpuimg
