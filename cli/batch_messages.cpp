#include "cli/batch_messages.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>

#include "cli/log.hpp"
#include "cli/progress.hpp"

namespace gpuimg {
namespace {

// "12 points to ", or nothing for an image.
std::string amount_in(const JobResult& item) {
  const auto count = item.count();
  if (!count) return "";
  const auto& [name, number] = *count;
  return fmt::format("{} {} to ", number,
                     number != 1         ? name
                     : name == "matches" ? "match"
                                         : name.substr(0, name.size() - 1));
}

class Messages final : public BatchObserver {
 public:
  Messages(std::FILE* verdicts, bool is_dry_run) : verdicts_(verdicts), is_dry_run_(is_dry_run) {}

  void warned(const std::string& warning) override { log_warning(warning); }

  void noted(const std::string& news) override {
    if (bar_) bar_->clear();
    log_info(news);
  }

  void started(Index jobs, Index passed_over, const BackendChoice& backends) override {
    std::vector<std::string> devices;
    for (const auto& device : backends.devices) devices.push_back(device.backend->device_name());
    where_ = fmt::format("{} ({})", backends.main().name(), fmt::join(devices, ", "));
    if (!backends.reason.empty()) where_ += ", since " + backends.reason;
    // One file's run says it once at its end, so that a failure is a single line.
    if (jobs != 1 || is_dry_run_) log_info(fmt::format("{} on {}", count_of(jobs, "file"), where_));
    if (jobs > 0 && passed_over > 0) {
      log_info(fmt::format("passing over {}", count_of(passed_over, "hidden or unknown file")));
    }
    bar_.emplace(jobs, "file");
  }

  void counting_pairs(Index pairs) override { bar_.emplace(pairs, "pair"); }

  void progressed(double jobs_done) override {
    if (!is_dry_run_) bar_->update(jobs_done);
  }

  void finished(const JobResult& result) override {
    const bool has_news =
        result.error || !result.warnings.empty() || !result.waiting.empty() || result.verification;
    if (has_news || verbosity().verbose) bar_->clear();
    if (const auto& check = result.verification) {
      const std::string verdict = fmt::format(
          "{}: cpu {:.3f} ms, cuda {:.3f} ms, speed-up {:.1f}x, {} {:.3g} (allowed {:.3g})\n",
          printable(result.input), check->cpu_ms, check->cuda_ms, check->cpu_ms / check->cuda_ms,
          check->measure, check->difference, check->tolerance);
      std::fputs(verdict.c_str(), verdicts_);  // Unlike fmt::print, it lets the batch go on.
    }
    if (result.error) return log_error(*result.error);
    for (const std::string& warning : result.warnings) log_warning(result.input + ": " + warning);
    if (!result.channel.empty() && result.channel != channel_) {
      bar_->clear();
      channel_ = result.channel;
      log_info("working on channel " + channel_);
    }
    if (!result.waiting.empty()) log_info(result.input + ": " + result.waiting);
    if (result.skipped) return log_detail(result.input + " is up to date");
    if (is_dry_run_) {
      log_info(result.input + ": " + result.plan);
      return fmt::print("{}\n", printable(fmt::format("{} -> {}", result.input,
                                                      fmt::join(result.outputs, ", "))));
    }
    const StageTimes& ms = result.ms;
    log_detail(fmt::format(
        "{} -> {}{}: read {:.1f}, upload {:.1f}, compute {:.3f}, download {:.1f}, write {:.1f} ms",
        result.input, amount_in(result),
        result.outputs.empty() ? "its piece" : result.outputs.front(), ms.read, ms.upload,
        ms.compute, ms.download, ms.write));
  }

  void interrupted(const Report& report, const std::string& trouble) override {
    summarise(report);
    if (!trouble.empty()) log_error(trouble);
  }

  void summarise(const Report& report) {
    if (bar_) bar_->clear();
    const auto [done, failed, skipped] = report.totals();
    const Index current = std::ranges::count(report.items, Skip::up_to_date, &JobResult::skipped);
    const std::string counts =
        fmt::format("{} {}, {} failed{}", done, is_dry_run_ ? "to do" : "done", failed,
                    current > 0 ? fmt::format(", {} up to date", current) : "");
    if (report.stopped) {
      log_error(fmt::format("{}: {}, {} left; go on with --resume",
                            report.stopped == Skip::interrupted ? "interrupted" : "stopped", counts,
                            skipped - current));
    } else if (report.items.size() > 1 || current > 0 || is_dry_run_) {
      log_info(fmt::format("{}, in {:.2f} s", counts, report.wall_s));
    } else if (done == 1 && !report.items.front().outputs.empty()) {
      const JobResult& item = report.items.front();
      log_info(fmt::format("wrote {}{} in {:.2f} s (compute {:.3f} ms) on {}", amount_in(item),
                           item.outputs.front(), report.wall_s, item.ms.compute, where_));
    }
  }

 private:
  std::FILE* verdicts_;
  bool is_dry_run_;
  std::string where_, channel_;
  std::optional<ProgressBar> bar_;
};

}  // namespace

ExitStatus run_with_messages(const std::string& output, bool is_dry_run,
                             const std::function<Report(BatchObserver&)>& run) {
  // Where the results go to files, a reader of the log that leaves must not end the batch.
  if (output != standard_output && !is_dry_run) std::signal(SIGPIPE, SIG_IGN);
  Messages messages(output == standard_output ? stderr : stdout, is_dry_run);
  const Report report = run(messages);
  messages.summarise(report);
  return report.totals().failed > 0 ? ExitStatus::failed : ExitStatus::done;
}

}  // namespace gpuimg
