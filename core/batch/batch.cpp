#include "core/batch/batch.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <memory>
#include <set>
#include <unordered_map>

#include "core/base/parallel.hpp"
#include "core/base/text.hpp"
#include "core/batch/shared_output.hpp"
#include "core/batch/work_list.hpp"
#include "core/batch/workers.hpp"
#include "core/io/tables/csv.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// A chain's steps have theirs in each item.
Facts parameters_of(const JobOptions& options) {
  const ChainStep& first = options.chain.front();
  const bool is_single = options.chain.size() == 1;
  Facts facts = is_single && first.operation ? first.operation->parameters() : Facts{};
  if (options.type) facts.emplace_back("type", std::string(name_of(*options.type)));
  if (!options.channel.empty()) facts.emplace_back("channel", options.channel);
  if (options.read.series) facts.emplace_back("series", *options.read.series);
  if (options.read.level > 0) facts.emplace_back("level", options.read.level);
  if (options.write.chunks) facts.emplace_back("chunks", to_string(*options.write.chunks));
  if (options.write.levels > 0) facts.emplace_back("levels", Index{options.write.levels});
  if (options.write.zarr_format != WriteOptions{}.zarr_format)
    facts.emplace_back("zarr_format", Index{options.write.zarr_format});
  if (options.point_style == PointStyle::napari)
    facts.emplace_back("points", std::string("napari"));
  if (options.crop.voxels != Crop{}.voxels) facts.emplace_back("crop", options.crop.text());
  if (options.crop.frames != Crop::all)
    facts.emplace_back("frames", Crop::text_of(options.crop.frames));
  if (options.measures) facts.emplace_back("measure", true);
  const RawOptions& raw = options.read.raw;
  if (raw.shape) facts.emplace_back("shape", to_string(*raw.shape));
  if (raw.type) facts.emplace_back("raw_type", std::string(name_of(*raw.type)));
  if (raw.offset) facts.emplace_back("raw_offset", *raw.offset);
  if (raw.big_endian) facts.emplace_back("big_endian", true);
  if (const auto& s = raw.spacing)
    facts.emplace_back("spacing", fmt::format("{},{},{}{}", (*s)[0], (*s)[1], (*s)[2], raw.unit));
  facts.emplace_back("stack", options.read.stack);
  facts.emplace_back("quality", Index{options.write.quality});
  facts.emplace_back("compress", options.write.compress);
  if (is_single) facts.emplace_back("per_plane", first.per_plane);
  facts.emplace_back("repeat", Index{options.repeat});
  return facts;
}

Facts settings_of(const BatchOptions& options, Backend& backend) {
  Facts facts = parameters_of(options.job);
  std::erase_if(facts, [](const auto& fact) { return fact.first == "repeat"; });
  facts.emplace_back("subcommand", options.command.empty() ? "" : options.command.front());
  facts.emplace_back("backend", backend.name());
  facts.emplace_back("codec", std::string(backend.jpeg() ? backend.jpeg()->name() : "cpu"));
  facts.emplace_back("verify", options.machine.verify);
  if (options.job.chain.size() == 1) return facts;
  for (const ChainStep& step : options.job.chain) {
    facts.emplace_back("step", step.name);
    std::ranges::copy(step.parameters(), std::back_inserter(facts));
  }
  return facts;
}

// The work of one run.
struct WorkPlan {
  std::vector<Job> jobs;
  Index passed_over = 0;
  CpuEstimate estimate;  // Of the whole list, so that all shards and reruns take one back end.
  Report report;
  std::vector<std::string> warnings;
  std::vector<Index> places;  // Of a shard's jobs in the whole list.
};

WorkPlan make_plan(const BatchOptions& options, Journal& journal) {
  if (!options.report.empty()) require_report_format(options.report);
  std::vector<std::string> outputs{options.output, options.preview};
  for (const auto& side : options.side_outputs) outputs.push_back(side.second.path);
  FoundInputs found = find_inputs(options.inputs, {options.recursive, options.job.read}, outputs);
  WorkPlan plan{.passed_over = std::ssize(found.passed_over),
                .report = {.command = options.command,
                           .parameters = parameters_of(options.job),
                           .shard = options.shard},
                .warnings = found.warnings};
  plan.jobs = list_jobs(options, std::move(found), journal);
  for (const ChainStep& step : options.job.chain)
    plan.report.steps.emplace_back(step.name, step.parameters());
  if (!options.job.only_converts()) plan.estimate = estimate_for(plan.jobs, options.job);
  if (options.shard) plan.report.list_digest = digest_of_list(plan.jobs);
  if (options.shard && !options.split) {
    std::unordered_map<std::string, Index> places;
    for (const Job& job : plan.jobs) places.emplace(job.input, std::ssize(places));
    plan.jobs = take_shard(std::move(plan.jobs), *options.shard);
    for (const Job& job : plan.jobs) plan.places.push_back(places.at(job.input));
  }
  plan.report.items.reserve(plan.jobs.size());
  for (const Job& job : plan.jobs) plan.report.items.push_back({job.input});
  return plan;
}

// With --split, other shards may have ended inputs since this one did its part of them.
bool take_counts_of_others(const WorkPlan& plan, Journal& journal, Report& report) {
  journal.read_again();
  for (auto job = plan.jobs.begin(); JobResult & item : report.items) {
    if (!item.waiting.empty())
      item.counts = journal.up_to_date(*job, journal.sources_of(*job)).value_or(JobResult{}).counts;
    if (++job; !item.waiting.empty() && item.counts.empty()) return false;
  }
  return true;
}

// An input that failed has no row. A run in which all did leaves an earlier table alone.
void write_counts(const BatchOptions& options, const WorkPlan& plan, const Report& report,
                  BatchObserver& observer) {
  const std::optional<Shard> shard = options.split ? std::nullopt : options.shard;
  if (!shard &&
      std::ranges::all_of(report.items, [](const JobResult& item) { return item.counts.empty(); }))
    return;
  std::vector<std::string> rows(report.items.size());
  for (auto own = rows.begin(); const JobResult& item : report.items) {
    for (const std::string_view row : split(item.counts, "\n")) {
      if (!row.empty() && !item.error)
        *own += fmt::format("{},{}\n", csv_text_field(item.input), row);
    }
    ++own;
  }
  const std::string header = "input,frame,label,count\n";
  StagedFiles files(options.counts);
  if (!shard) {
    return blaming(options.counts, [&] {
      files.stage_text(options.counts, fmt::format("{}{}", header, fmt::join(rows, "")));
      files.commit();
    });
  }
  std::string settings = text_of(report.parameters);
  for (const auto& [name, parameters] : report.steps) settings += name + text_of(parameters);
  for (const auto& [side, file] : options.side_inputs) settings += side.name() + file.path;
  SharedOutput table(options.counts, options.shard,
                     fmt::format("{}-{}", report.list_digest, std::hash<std::string>{}(settings)));
  for (std::size_t i = 0; i < rows.size(); ++i) table.add(plan.places[i], rows[i]);
  if (!table.finish(header, files))
    return observer.noted(options.counts +
                          " will be written when all shards have ended with these options");
  blaming(options.counts, [&] { files.commit(); });
}

// A lone job has nothing to resume, but a later run on its folder must know its result.
bool keeps_journal(const BatchOptions& options, const std::vector<Job>& jobs) {
  if (options.job.resumes || options.shard || jobs.size() != 1) return true;
  const Job& job = jobs.front();
  return job.slices.empty() && job.input != options.inputs.front() &&
         fs::path(job.input).parent_path() == fs::path(job.output).parent_path();
}

void remove_leftovers(const std::vector<Job>& jobs, const std::string& report) {
  std::vector<std::string> owners{report};
  std::set<fs::path> folders{fs::path(report).parent_path()};
  for (const Job& job : jobs) {
    owners.emplace_back(job.output);
    for (const std::string& file : job.all_outputs()) folders.insert(fs::path(file).parent_path());
  }
  StagedFiles::sweep({folders.begin(), folders.end()}, owners);
}

// Null if it fails: the job will say why in its turn.
std::unique_ptr<JobRunner> open_early(const Job& job, const BatchOptions& options) {
  try {
    auto runner = std::make_unique<JobRunner>(job, options.job);
    runner->open();
    if (runner->need().back_end <= options.machine.host_bytes() / 2) runner->read_ahead();
    return runner;
  } catch (const std::exception&) {
    return nullptr;
  }
}

JobResult dry_run(const Job& job, const BatchOptions& options, Journal& journal, Backend& backend) {
  if (!job.fault.empty()) return {job.input, {}, job.fault};
  JobRunner runner(job, options.job);
  runner.result.outputs = job.all_outputs();
  if (options.job.resumes && journal.up_to_date(job, journal.sources_of(job))) {
    runner.result.skipped = Skip::up_to_date;
    return runner.result;
  }
  try {
    blaming(job.input, [&] {
      runner.open();
      runner.dry_run(backend);
    });
  } catch (const FileError& error) {
    runner.result.error = error.what();
  }
  return runner.result;
}

}  // namespace

Report run_batch(const BatchOptions& options, const GpuAccess& gpu, BatchObserver& observer) {
  const Stopwatch wall;
  limit_threads(options.machine.threads);
  Journal journal;
  WorkPlan plan = make_plan(options, journal);
  for (const std::string& warning : plan.warnings) observer.warned(warning);
  if (!options.counts.empty() && !options.dry_run)
    blaming(options.counts, [&] { StagedFiles(options.counts).stage(options.counts); });
  const std::vector<Job>& jobs = plan.jobs;
  WorkQueue queue(std::move(plan.report), options.dry_run ? "" : options.report, options.fail_fast,
                  wall, observer);
  Work work{options, jobs, queue, journal, keeps_journal(options, jobs)};

  BackendChoice backends = choose_backend(options.machine, gpu, plan.estimate, [&] {
    if (!jobs.empty() && !options.job.resumes && !options.split && !options.dry_run)
      work.first = open_early(jobs.front(), options);
  });
  journal.set_settings(settings_of(options, backends.main()), options.other_inputs,
                       !options.counts.empty());
  queue.start(backends, plan.passed_over);
  if (options.dry_run) {
    while (const auto item = queue.claim())
      queue.record(*item, dry_run(jobs[*item], options, journal, backends.main()));
    return queue.close(0, 0);
  }
  // Another shard of the same blocks may be writing the outputs just now.
  if (options.job.resumes)
    remove_leftovers(options.job.split ? std::vector<Job>{} : jobs, options.report);
  const WorkerTotals totals = run_workers(work, backends);
  Report report = queue.close(totals.memory_bytes, totals.workers);
  if (!options.counts.empty() && take_counts_of_others(plan, journal, report))
    write_counts(options, plan, report, observer);
  return report;
}

}  // namespace gpuimg
