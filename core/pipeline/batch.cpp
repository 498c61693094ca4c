#include "core/pipeline/batch.hpp"

#include <fmt/core.h>

#include "core/io/slices.hpp"
#include "core/pipeline/blame.hpp"
#include "core/pipeline/find_inputs.hpp"
#include "core/pipeline/output_guard.hpp"
#include "core/stopwatch.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

void require_writable_format(const std::string& option, const std::string& path) {
  if (is_writable_format(path)) return;
  throw UsageError(fmt::format(
      "{} {}: no format that can be written has this extension; use one that `gpuimg info` lists, "
      "or end a folder with /",
      option, path));
}

bool takes_table(Product product, const std::string& path) {
  return product == Product::points && is_table_format(path);
}

std::string extension_from(const std::string& format, Product product) {
  if (format.empty()) return "";
  std::string extension = format.starts_with('.') ? format : "." + format;
  if (!is_writable_format("a" + extension) && !takes_table(product, "a" + extension)) {
    throw UsageError(
        fmt::format("--format {} cannot be written; use one that `gpuimg info` lists", format));
  }
  return extension;
}

std::vector<Job> list_jobs(const BatchOptions& options, const FoundInputs& found) {
  const bool several = found.from_folders || options.inputs.size() > 1;
  const std::string extension = extension_from(options.format, options.product);
  const bool finds_points = options.product == Product::points;
  const bool prints = finds_points && options.output == standard_output;
  if (prints && found.files.size() > 1) {
    throw UsageError("-o - prints the table of one input; give a folder for several");
  }
  const PathPattern output(options.output, finds_points && extension.empty() ? ".csv" : extension,
                           several && !prints);
  std::optional<PathPattern> preview;
  if (!options.preview.empty()) preview.emplace(options.preview, ".png", several);

  std::map<std::string, PathPattern> sides;
  for (const auto& [name, side] : options.side_outputs) {
    sides.try_emplace(name, side.path, side.suffix, several);
  }

  OutputGuard guard;
  for (const InputFile& file : found.files) guard.add_input(file.path);
  for (const std::string& path : options.other_inputs) guard.add_input(path);
  if (!options.report.empty()) guard.add_output(options.report, "the report");

  std::vector<Job> jobs;
  for (const InputFile& file : found.files) {
    Job& job = jobs.emplace_back(Job{file.path, output.path_for(file)});
    // An extension that comes from the input is that input's fault, not the command line's.
    const std::string name = file.as_file().filename();
    const bool is_table = prints || takes_table(options.product, job.output);
    if (!is_table && (job.output == options.output || !job.output.ends_with(name))) {
      require_writable_format("-o", job.output);
    }
    if (!prints && !extension.empty() && !job.output.ends_with(extension)) {
      throw UsageError(fmt::format("-o {} and --format {} disagree; leave --format out",
                                   options.output, options.format));
    }
    job.as_slices = options.job.read.stack && output.is_folder() && !is_table;
    if (job.as_slices) {
      const fs::path named = job.output;
      // One volume fills the output folder itself; several get a folder each.
      if (found.files.size() > 1)
        job.output = named.parent_path() / stem_of(named) / named.filename();
      guard.add_output(fs::path(job.output).parent_path(), file.path);
    }
    guard.add_output(job.as_slices ? slice_path(job.output, 0, 1).string() : job.output, file.path);
    for (const auto& [side, pattern] : sides) {
      std::string& path = job.side_outputs[side] = pattern.path_for(file);
      if (!fs::path(path).has_extension()) path += options.side_outputs.at(side).suffix;
      require_writable_format("the " + side, path);
      guard.add_output(path, fmt::format("the {} of {}", side, file.path));
    }
    if (preview) {
      job.preview = preview->path_for(file);
      require_writable_format("--preview", job.preview);
      guard.add_output(job.preview, "the preview of " + file.path);
    }
  }
  return jobs;
}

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
