#pragma once

#include <map>

#include "cli/options.hpp"

namespace gpuimg {

using Words = std::vector<std::string>;

// A command line with the options of its --config file written out.
struct ExpandedCommand {
  std::vector<std::string> arguments;
  std::map<std::string, std::string> origins;  // "job.ini: line 3", by "--option".
  std::string note;                            // Names keys that were meant for other subcommands.

  // Puts the file and line in front of a message about an option that came from there.
  std::string located(const std::string& message) const;
};

// `steps` have parsed a command line with --config, and are spent afterwards. `program` has all
// subcommands. Throws UsageError.
ExpandedCommand expand_config(CLI::App& program, const std::vector<CLI::App*>& steps);

}  // namespace gpuimg
