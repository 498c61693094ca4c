#include <fmt/core.h>

#include <algorithm>

#include "cli/command.hpp"
#include "cli/log.hpp"
#include "cli/shared_options.hpp"
#include "core/batch/backend_choice.hpp"
#include "core/batch/regression.hpp"
#include "core/ops/lengths.hpp"

namespace gpuimg {
namespace {

Vector3 parse_distance(const std::string& text) {
  const Lengths distance = Lengths::parse(text);
  if (!distance.unit.empty()) throw UsageError("give it in voxels, with no unit");
  return distance.values;
}

void print_case(const Case& result) {
  if (result.verdict == Verdict::unreadable) return log_error(result.detail);
  const bool agree = result.verdict == Verdict::agree;
  if (agree && verbosity().quiet) return;
  fmt::print("{} {}: {}\n", agree ? "ok  " : "FAIL", printable(result.name),
             printable(result.detail));
}

ExitStatus summarise(const std::vector<Case>& cases) {
  const auto count = [&](Verdict verdict) {
    return std::count_if(cases.begin(), cases.end(),
                         [&](const Case& result) { return result.verdict == verdict; });
  };
  if (cases.size() > 1) {
    log_info(fmt::format("{} agree, {} differ, {} missing, {} extra, {} unreadable",
                         count(Verdict::agree), count(Verdict::differ), count(Verdict::missing),
                         count(Verdict::extra), count(Verdict::unreadable)));
  }
  return count(Verdict::agree) == std::ssize(cases) ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace

Action define_compare(Options& options) {
  auto regression = std::make_shared<RegressionOptions>();
  auto machine = std::make_shared<MachineOptions>();
  auto recursive = std::make_shared<bool>();
  Tolerance& tolerance = regression->compare.tolerance;
  options.text("A", "", regression->a, "An image, a point table, a feature file or a folder")
      .required();
  options.text("B", "", regression->b, "The reference, of the same kind").required();
  options.number(
      "--atol", tolerance.atol,
      "Absolute tolerance, in the files' units: values agree when |a - b| <= atol + rtol * |b|");
  options.number("--rtol", tolerance.rtol, "Relative tolerance, as a fraction of B's value");
  options.parsed(
      "--distance", "D|X,Y,Z",
      [regression](const std::string& text) { regression->distance = parse_distance(text); },
      "Match points or features one to one within this many voxels, and ignore scores (default: "
      "equal positions; 0.1 for features)");
  options.text("--diff", "PATH", regression->diff,
               "Write |a - b|: scaled in a .png, as it is in a .tif; a folder for folders");
  options.text("--junit", "FILE", regression->junit, "Write the verdicts as JUnit XML");
  options.flag("-r,--recursive", *recursive, "Changes nothing: subfolders are always compared");
  add_memory_option(options, machine->memory);
  add_verbosity_options(options);
  add_read_options(options, regression->compare.read);
  return [regression, machine, recursive](const Invocation& /*invocation*/) {
    regression->compare.memory = machine->host_bytes();
    return summarise(run_regression(*regression, print_case, log_warning));
  };
}

}  // namespace gpuimg
