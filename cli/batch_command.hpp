#pragma once

#include <string_view>
#include <vector>

#include "cli/subcommands.hpp"

namespace gpuimg {

// With -q and -v. Without `repeat` there is nothing to time, and so no --repeat or --verify.
void add_machine_options(Options& options, MachineOptions& machine, int* repeat);
void add_shard_option(Options& options, std::optional<Shard>& shard, const std::string& help);

// Whose an option of a step is.
enum class Scope {
  step,
  reading,  // The whole chain's, and about its input.
  chain,
};
Scope scope_of_group(std::string_view title);

// A batch that takes its inputs through a chain. A single subcommand is a chain of one.
class BatchCommand {
 public:
  explicit BatchCommand(std::vector<const Subcommand*> steps);

  // Gives a step its own options, and those that all steps share.
  void declare(Index step, Options& options);
  ExitStatus run(const Invocation& invocation);

 private:
  std::vector<const Subcommand*> steps_;
  std::vector<OperationFactory> factories_;
  BatchOptions batch_;
};

}  // namespace gpuimg
