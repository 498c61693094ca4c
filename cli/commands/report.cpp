#include <fmt/core.h>

#include <utility>

#include "cli/command.hpp"
#include "cli/log.hpp"
#include "cli/shared_options.hpp"
#include "core/base/text.hpp"
#include "core/batch/output_guard.hpp"
#include "core/io/files/staged_files.hpp"
#include "core/summary/merge.hpp"
#include "core/summary/merged_json.hpp"
#include "core/summary/page.hpp"

namespace gpuimg {
namespace {

struct ReportArguments {
  std::vector<std::string> reports;
  std::string output;

  bool wants(std::string_view extension) const { return to_lower(output).ends_with(extension); }
};

void check_output(const ReportArguments& given, const ReportFiles& files) {
  if (!given.wants(".html") && !given.wants(".json")) {
    throw UsageError(
        fmt::format("--output {}: unknown format; end it in .html or .json", given.output));
  }
  OutputGuard guard;
  for (const std::string& path : files.paths) guard.add_input(path);
  guard.add_output(given.output, "the summary");
}

void print_causes(const Summary& summary, Outcome outcome, const char* title) {
  for (bool first = true; const ReportedItem& item : summary.items) {
    if (item.outcome != outcome) continue;
    if (std::exchange(first, false)) fmt::print("\n{}:\n", title);
    fmt::print("  {}: {}\n", printable(item.input), printable(cause_of(item)));
  }
}

// The lists may be long, so they come first and the totals stay on the screen.
void print_summary(const Summary& summary, const Findings& findings) {
  print_causes(summary, Outcome::failed, "Failed");
  print_causes(summary, Outcome::undone, "Left undone");
  if (!findings.odd_scans.empty()) fmt::print("\nScans that need a look:\n");
  for (const auto& [input, cause] : findings.odd_scans)
    fmt::print("  {}: {}\n", printable(input), printable(cause));
  if (findings.all.failed + findings.all.undone > 0 || !findings.odd_scans.empty())
    fmt::print("\n");
  fmt::print("{}\n", findings.totals());
  for (const std::string& line : findings.shard_faults) fmt::print("{}\n", printable(line));
  fmt::print("{}\n", findings.speed());
  const StageSeconds& seconds = findings.all.seconds;
  if (total_of(seconds) == 0) return;
  for (std::size_t stage = 0; stage < seconds.size(); ++stage) {
    fmt::print("  {:<8} {:10.3f} s {:5.1f}%\n", stage_names[stage], seconds[stage],
               100 * seconds[stage] / total_of(seconds));
  }
  fmt::print("{}\n", findings.limit);
}

void write_output(const std::string& path, std::string_view text) {
  try {
    StagedFiles files;
    files.stage_text(path, text);
    files.commit();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path)) throw;
    throw Error(fmt::format("{}: {}", path, error.what()));
  }
  log_info("wrote " + path);
}

ExitStatus run_report(const ReportArguments& given) {
  const ReportFiles files = find_reports(given.reports);
  if (!given.output.empty()) check_output(given, files);
  const Summary summary = merge_reports(files, given.wants(".json"));
  for (const std::string& line : summary.unreadable) log_error(line);
  if (summary.runs.empty()) return ExitStatus::failed;

  const Findings findings = examine(summary);
  print_summary(summary, findings);
  if (given.wants(".json")) write_output(given.output, merged_json(summary, findings));
  if (given.wants(".html")) write_output(given.output, summary_page(summary, findings));
  const bool complete = findings.all.failed + findings.all.undone == 0 &&
                        findings.shard_faults.empty() && summary.unreadable.empty();
  return complete ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace

Action define_report(Options& options) {
  auto given = std::make_shared<ReportArguments>();
  options.positionals("REPORT", given->reports, "Files from --report FILE.json, or folders of them")
      .required();
  options.text("-o,--output", "FILE", given->output,
               "Also write a page (.html) or the merged report (.json)");
  add_verbosity_options(options);
  return [given](const Invocation& /*invocation*/) { return run_report(*given); };
}

}  // namespace gpuimg
