#include <algorithm>
#include <filesystem>
#include <iterator>
#include <limits>

#include "cli/batch_command.hpp"
#include "cli/batch_messages.hpp"
#include "cli/input_list.hpp"
#include "core/base/text.hpp"
#include "core/batch/match_job.hpp"

namespace gpuimg {
namespace {

// Whether the job is a set, and not one pair. Throws UsageError where its options suit neither.
bool checked_as_set(const MatchJob& job) {
  const bool is_list = to_lower(job.output).ends_with(".txt");
  const bool has_folder = std::ranges::any_of(job.inputs, [](const std::string& input) {
    std::error_code ignored;
    return std::filesystem::is_directory(input, ignored);
  });
  if (job.inputs.empty())
    throw UsageError(
        "INPUT is required; name two pictures or feature files, or a folder of features");
  if (job.inputs.size() == 1 && !has_folder && !job.inputs.front().ends_with('/'))
    throw UsageError(job.inputs.front() +
                     ": one picture has nothing to be matched with; give two or more");
  if (!is_list &&
      (job.inputs.size() != 2 || has_folder || job.pairs.kind != PairChoice::all || job.shard))
    throw UsageError(
        "a set's matches are a list for COLMAP; give -o a .txt file, such as matches.txt");
  if (is_list && (job.repeat > 0 || job.machine.verify))
    throw UsageError(
        "--repeat and --verify are for one pair; leave them out, or give two inputs and a .csv "
        "output");
  return is_list;
}

}  // namespace

Action define_match(Options& options) {
  auto job = std::make_shared<MatchJob>();
  auto model = std::make_shared<std::optional<TwoViewModel>>();
  options.positionals("INPUT", job->inputs,
                      "Two pictures or feature files (.txt, .key, .npz, .csv); or a set: more "
                      "feature files, or folders");
  options.number("--ratio", job->match.ratio,
                 "Keep a match that is nearer than this times the second nearest");
  options.flag("--cross-check", job->match.cross_check,
               "Keep a match only if each is the other's nearest; a set always does");
  options.choice(
      "--geometry", *model, two_view_model_names,
      "Keep the inliers of a robust fit (default: fundamental for a set, and none for one pair)");
  options.number("--max-error", job->match.max_error, "An inlier's largest error, in pixels");
  options.integer("--min-inliers", job->match.min_inliers, 1, std::numeric_limits<int>::max(),
                  "Leave out a pair of pictures that has fewer");
  options.group("A set");
  options
      .parsed(
          "--pairs", "WHICH",
          [job](const std::string& text) { job->pairs = PairChoice::parse(text); },
          "all, sequence:N (each with its next N by name), similar:N (each with the N most like "
          "it), or a file with two names a line")
      .show_default("all");
  options.flag("-r,--recursive", job->recursive, "Descend into subfolders");
  options.text("--from-list", "FILE", job->input_list, "More inputs, one a line; - is stdin");
  options.flag("--resume", job->resume, "Go on after the pairs that an earlier run has done");
  add_shard_option(options, job->shard,
                   "Do part I of N of the pairs, counted from 0; the last to end writes the list "
                   "(default: all)");
  options.group("Output");
  options.text("-o,--output", "PATH", job->output,
               "For one pair a .csv table, or - to print it; for a set COLMAP's .txt list");
  options.text("--preview", "FILE.png", job->preview,
               "Both pictures, with lines between matches; for a set, which pictures are linked");
  options.text("--report", "FILE", job->report, "Timing report, .json or .csv");
  add_machine_options(options, job->machine, &job->repeat);
  return [job, model](const Invocation& invocation) {
    job->match.validate();
    job->command = invocation.arguments;
    if (!job->input_list.empty())
      std::ranges::move(read_input_list(job->input_list), std::back_inserter(job->inputs));
    const bool is_set = checked_as_set(*job);
    job->match.cross_check |= is_set;
    job->match.model = model->value_or(is_set ? TwoViewModel::fundamental : TwoViewModel::none);
    return run_with_messages(job->output, false, [&](BatchObserver& observer) {
      return (is_set ? run_match_set : run_match_pair)(*job, invocation.gpu, observer);
    });
  };
}

}  // namespace gpuimg
