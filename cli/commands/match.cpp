#include "cli/batch_command.hpp"
#include "cli/batch_messages.hpp"
#include "core/batch/match_job.hpp"

namespace gpuimg {

Action define_match(Options& options) {
  auto job = std::make_shared<MatchJob>();
  options.text("A", "", job->a, "A feature file (.txt, .key, .npz, .csv) or a picture").required();
  options.text("B", "", job->b, "Another, in which each of A's features is sought").required();
  options.number("--ratio", job->match.ratio,
                 "Keep a pair that is nearer than this times the second nearest");
  options.flag("--cross-check", job->match.cross_check,
               "Keep a pair only if each is the other's nearest");
  options.group("Output");
  options.text("-o,--output", "PATH", job->output, "A .csv table, or - to print it");
  options.text("--preview", "FILE.png", job->preview, "Both pictures, with lines between pairs");
  options.text("--report", "FILE", job->report, "Timing report, .json or .csv");
  add_machine_options(options, job->machine, &job->repeat);
  return [job](const Invocation& invocation) {
    job->match.validate();
    job->command = invocation.arguments;
    return run_with_messages(job->output, false, [&](BatchObserver& observer) {
      return run_match(*job, invocation.gpu, observer);
    });
  };
}

}  // namespace gpuimg
