#pragma once

#include <map>

#include "cli/options.hpp"

namespace gpuimg {

// A command line with the options of its --config file written out.
struct ExpandedCommand {
  std::vector<std::string> arguments;
  std::map<std::string, std::string> origins;  // "job.ini: line 3", by "--option".
  std::string note;                            // Names keys that were meant for other subcommands.

  // Puts the file and line in front of a message about an option that came from there.
  std::string located(const std::string& message) const;
};

// `program` has parsed a command line with --config, and is spent afterwards. Throws UsageError.
ExpandedCommand expand_config(CLI::App& program);

}  // namespace gpuimg
