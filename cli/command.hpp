#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/command_line.hpp"
#include "cli/options.hpp"

namespace gpuimg {

struct Invocation {
  std::vector<std::string> arguments;  // Without the program's name.
  const GpuAccess& gpu;
};

// A subcommand declares its options, and returns what to do once they have been parsed.
using Action = std::function<ExitStatus(const Invocation&)>;

Action define_biascorrect(Options& options);
Action define_compare(Options& options);
Action define_convert(Options& options);
Action define_convolve(Options& options);
Action define_fft_filter(Options& options);
Action define_info(Options& options);
Action define_ivote3(Options& options);
Action define_lmax(Options& options);
Action define_match(Options& options);
Action define_report(Options& options);
Action define_sift(Options& options);

}  // namespace gpuimg
