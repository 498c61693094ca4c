#pragma once

#include "cli/help.hpp"
#include "core/backend/backend.hpp"

namespace gpuimg {

enum class ExitStatus { done = 0, failed = 1, wrong_usage = 2, no_backend = 3 };

ExitStatus run_command_line(int argc, const char* const* argv, const GpuAccess& gpu,
                            const char* version_text);

// Parses a command line with its config file, but runs nothing. Throws UsageError.
void check_arguments(const std::vector<std::string>& arguments);

std::vector<CommandHelp> describe_subcommands();

}  // namespace gpuimg
