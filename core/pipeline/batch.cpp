#include "core/pipeline/batch.hpp"

#include "core/pipeline/blame.hpp"
#include "core/pipeline/find_inputs.hpp"
#include "core/pipeline/work_list.hpp"
#include "core/stopwatch.hpp"

namespace gpuimg {
namespace {

Facts parameters_of(const Operation* operation, const JobOptions& options) {
  Facts facts = operation != nullptr ? operation->parameters() : Facts{};
  if (options.type) facts.emplace_back("type", std::string(name_of(*options.type)));
  if (!options.channel.empty()) facts.emplace_back("channel", options.channel);
  if (options.read.series) facts.emplace_back("series", *options.read.series);
  if (options.point_style == PointStyle::napari)
    facts.emplace_back("points", std::string("napari"));
  facts.emplace_back("stack", options.read.stack);
  facts.emplace_back("compress", options.write.compress);
  facts.emplace_back("per_plane", options.per_plane);
  facts.emplace_back("repeat", Index{options.repeat});
  return facts;
}

}  // namespace

Report run_batch(const BatchOptions& options, const Operation* operation, const GpuAccess& gpu,
                 BatchObserver& observer) {
  const Stopwatch wall;
  if (!options.report.empty()) require_report_format(options.report);
  std::vector<std::string> outputs{options.output, options.preview};
  for (const auto& side : options.side_outputs) outputs.push_back(side.second.path);
  const FoundInputs found =
      find_inputs(options.inputs, {options.recursive, options.job.read.stack}, outputs);
  const std::vector<Job> jobs = list_jobs(options, found);
  const BackendChoice backends = choose_backend(options.machine, gpu, jobs, operation, options.job);
  if (!options.report.empty()) {
    // Better to hear of it now than after a night's work.
    blaming(options.report, [&] { StagedFiles().stage(options.report); });
  }

  Report report{.command = options.command,
                .parameters = parameters_of(operation, options.job),
                .backend = backends.main->name(),
                .devices = {backends.main->device_name()}};
  observer.started(std::ssize(jobs), found.passed_over, backends);
  for (const auto& [path, error] : found.failures) {
    observer.finished(report.items.emplace_back(
        JobResult{.input = path, .error = FileError(path, error).what()}));
  }
  double done = 0;
  for (const Job& job : jobs) {
    observer.finished(report.items.emplace_back(
        run_job(job, operation, options.job, {backends.main.get(), backends.other.get()},
                [&](double share) { observer.progressed(done + share); })));
    observer.progressed(++done);
  }
  report.memory_bytes = backends.main->memory().most_held();
  report.wall_s = wall.seconds();
  if (!options.report.empty())
    blaming(options.report, [&] { write_report(report, options.report); });
  return report;
}

}  // namespace gpuimg
