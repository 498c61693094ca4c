#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/command_line.hpp"
#include "cli/options.hpp"
#include "core/batch/batch.hpp"

namespace gpuimg {

struct Invocation {
  std::vector<std::string> arguments;  // Without the program's name.
  const GpuAccess& gpu;
};

// A subcommand declares its options, and returns what to do once they have been parsed.
using Action = std::function<ExitStatus(const Invocation&)>;

Action define_compare(Options& options);
Action define_info(Options& options);
Action define_match(Options& options);
Action define_report(Options& options);

// One step of a chain, once its options have been parsed.
struct StepRequest {
  BatchOptions& batch;
  Index number = 0;
  bool per_plane = false;

  // These pass over a file with no path.
  void reads(Side::Kind kind, const SideFile& file) const {
    if (!file.path.empty()) batch.side_inputs[{number, kind}] = file;
  }
  void writes(Side::Kind kind, const SideFile& file, Index round = 0) const {
    if (!file.path.empty()) batch.side_outputs[{number, kind, round}] = file;
  }
};

// A subcommand that can be a step declares only its own options, and returns what makes its
// operation of them. That may add the files that it reads to the batch's `other_inputs`.
using OperationFactory = std::function<std::unique_ptr<Operation>(const StepRequest&)>;

OperationFactory define_biascorrect(Options& options);
OperationFactory define_convert(Options& options);
OperationFactory define_convolve(Options& options);
OperationFactory define_fft_filter(Options& options);
OperationFactory define_ivote3(Options& options);
OperationFactory define_lmax(Options& options);
OperationFactory define_median(Options& options);
OperationFactory define_resize(Options& options);
OperationFactory define_sift(Options& options);
OperationFactory define_tophat(Options& options);

}  // namespace gpuimg
