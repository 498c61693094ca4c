#include "core/summary/findings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/base/statistics.hpp"

namespace gpuimg {
namespace {

constexpr std::array<const char*, stage_names.size()> advice{
    "keep the inputs on a faster disk, or in an uncompressed format",
    "keep the inputs in a narrower type, or try --backend cpu for so light an operation",
    "spread the job over more GPUs or machines with --shard",
    "choose a narrower --type, or try --backend cpu for so light an operation",
    "write to a faster disk, in an uncompressed format or with a narrower --type"};

void add(Tally& tally, const ReportedItem& item) {
  tally.ok += item.outcome == Outcome::ok;
  tally.failed += item.outcome == Outcome::failed;
  tally.up_to_date += item.outcome == Outcome::up_to_date;
  tally.undone += item.outcome == Outcome::undone;
  for (std::size_t stage = 0; stage < stage_names.size(); ++stage) {
    tally.seconds[stage] += item.seconds[stage];
  }
}

// As ranges, "1, 4-9", since an array job may have thousands.
std::string gaps_in(std::set<Index> present, Index count) {
  std::vector<std::string> gaps;
  present.insert(count);
  for (Index next = 0; const Index shard : present) {
    if (shard == next + 1) gaps.push_back(std::to_string(next));
    if (shard > next + 1) gaps.push_back(fmt::format("{}-{}", next, shard - 1));
    next = shard + 1;
  }
  return fmt::format("{}", fmt::join(gaps, ", "));
}

std::vector<std::string> shard_faults(const std::vector<ReportedRun>& runs) {
  std::map<std::pair<std::string, Index>, std::map<Index, const ReportedRun*>> jobs;
  for (const ReportedRun& run : runs) {
    if (run.shard) jobs[{run.job, (*run.shard)[1]}][(*run.shard)[0]] = &run;
    // A run with no shard has seen to all that those before it left.
    if (!run.shard && run.stopped.empty()) {
      std::erase_if(jobs, [&](const auto& job) {
        return job.first.first == run.job && std::ranges::any_of(job.second, [](const auto& shard) {
                 return shard.second->has_parts;
               });
      });
    }
  }
  std::vector<std::string> lines;
  for (const auto& [job, latest] : jobs) {
    std::set<Index> present;
    std::set<std::string> lists, parameters;
    for (const auto& [shard, run] : latest) {
      present.insert(shard);
      lists.insert(run->list_digest);
      parameters.insert(run->parameters);
    }
    if (parameters.size() > 1) {
      lines.push_back(fmt::format(
          "The shards ran with different parameters; run all again with the same ones and --resume "
          "({})",
          job.first));
    }
    if (lists.size() > 1) {
      lines.push_back(
          fmt::format("The shards saw different inputs, so some may be in none; run all again with "
                      "--resume ({})",
                      job.first));
    }
    const Index missing = job.second - std::ssize(present);
    if (missing == 0) continue;
    lines.push_back(fmt::format("No report for shard{} {} of {} ({})", missing == 1 ? "" : "s",
                                gaps_in(present, job.second), job.second, job.first));
  }
  return lines;
}

// Where a figure usually lies. A study's scans may be so alike that a trifle would stand out, so
// the spread has a least value.
struct Usual {
  double middle, spread;

  Usual(std::vector<double> values, double least_spread) : middle(median(values)) {
    for (double& value : values) value = std::abs(value - middle);
    spread = std::max(1.48 * median(std::move(values)), least_spread);
  }
  bool excludes(double value) const { return std::abs(value - middle) > 4 * spread; }
};

// Those with a warning, and those that are unlike the others of their job.
std::vector<std::array<std::string, 2>> odd_scans(const Summary& summary) {
  constexpr std::size_t fewest_to_compare = 5;
  std::map<std::string, std::vector<std::pair<const std::string*, ScanFigures>>> jobs;
  for (const ReportedItem& item : summary.items) {
    if (item.scan) jobs[summary.runs[item.run].job].emplace_back(&item.input, *item.scan);
  }
  std::vector<std::array<std::string, 2>> odd;
  for (const auto& [job, scans] : jobs) {
    std::vector<double> spans, gains;
    for (const auto& [input, scan] : scans) {
      spans.push_back(std::log(scan.field_span));
      gains.push_back(scan.evenness_gain);
    }
    const Usual span(spans, 0.06), gain(gains, 0.025);
    for (const auto& [input, scan] : scans) {
      if (!scan.warning.empty()) {
        odd.push_back({*input, scan.warning});
      } else if (scans.size() >= fewest_to_compare &&
                 (span.excludes(std::log(scan.field_span)) || gain.excludes(scan.evenness_gain))) {
        odd.push_back({*input, fmt::format("its field spans {:.2f} to 1 and its evenness gained "
                                           "{:.0f}%, where {:.2f} and {:.0f}% are usual",
                                           scan.field_span, 100 * scan.evenness_gain,
                                           std::exp(span.middle), 100 * gain.middle)});
      }
    }
  }
  return odd;
}

std::string limit_of(const Findings& findings, bool on_gpu) {
  constexpr std::size_t upload = 1, compute = 2, download = 3;
  const StageSeconds& seconds = findings.all.seconds;
  const double working_s = findings.wall_s - findings.start_s;
  if (total_of(seconds) == 0) return "";
  if (findings.start_s > std::max(0.0, working_s)) {
    return fmt::format("Limited by start-up: give each run more files{}",
                       on_gpu ? ", or try --backend cpu" : "");
  }
  if (total_of(seconds) < working_s / 4) {
    return "Limited by time outside the stages (start-up, listing files, --repeat, --verify): give "
           "each run more files, and leave out those options";
  }
  // Workers read and write side by side but share the GPU, so a GPU that is nearly always busy is
  // the limit even where reading adds up to more.
  const bool gpu_is_busy = on_gpu && findings.workers > 1 &&
                           seconds[upload] + seconds[compute] + seconds[download] > 0.8 * working_s;
  const auto longest = gpu_is_busy ? std::max_element(seconds.begin() + upload, seconds.end() - 1)
                                   : std::max_element(seconds.begin(), seconds.end());
  const std::size_t stage = longest - seconds.begin();
  return fmt::format("Limited by {}: {}", stage_names.at(stage),
                     stage == compute && !on_gpu
                         ? "use a GPU (--backend cuda), more cores, or more machines with --shard"
                         : advice.at(stage));
}

}  // namespace

std::string Findings::totals() const {
  const Index inputs = all.ok + all.failed + all.up_to_date + all.undone;
  return fmt::format("{} input{} in {} report{}: {} ok, {} failed, {} up to date, {} left undone",
                     inputs, inputs == 1 ? "" : "s", runs.size(), runs.size() == 1 ? "" : "s",
                     all.ok, all.failed, all.up_to_date, all.undone);
}

std::string Findings::speed() const {
  if (wall_s == 0) return "No work was timed";
  std::string text =
      fmt::format("{:.2f} files/s in {:.2f} s", static_cast<double>(all.ok) / wall_s, wall_s);
  if (runs.size() > 1) text += ", summed over the runs";
  if (start_s > 0) text += fmt::format("; {:.2f} s of start-up", start_s);
  if (workers > 1) text += fmt::format("; up to {} files at once, so stages overlap", workers);
  return text;
}

Findings examine(const Summary& summary) {
  Findings findings{.runs = std::vector<Tally>(summary.runs.size()),
                    .shard_faults = shard_faults(summary.runs),
                    .odd_scans = odd_scans(summary)};
  for (const ReportedItem& item : summary.items) {
    add(findings.all, item);
    add(findings.runs[item.run], item);
  }
  double gpu_wall_s = 0;
  for (std::size_t i = 0; i < summary.runs.size(); ++i) {
    if (findings.runs[i].ok + findings.runs[i].failed == 0 && !summary.runs[i].has_parts) continue;
    const ReportedRun& run = summary.runs[i];
    findings.wall_s += run.wall_s;
    findings.start_s += run.start_s;
    findings.workers = std::max(findings.workers, run.workers);
    if (run.backend == "cuda") gpu_wall_s += run.wall_s;
  }
  findings.limit = limit_of(findings, gpu_wall_s > findings.wall_s / 2);
  return findings;
}

std::string cause_of(const ReportedItem& item) {
  if (item.cause.empty()) return "no cause given";
  return item.cause.substr(item.cause.starts_with(item.input + ": ") ? item.input.size() + 2 : 0);
}

}  // namespace gpuimg
