#pragma once

#include "cli/command.hpp"
#include "core/pipeline/batch.hpp"

namespace gpuimg {

// Called after parsing. It may add the files that it read to the batch's `other_inputs`.
using OperationFactory = std::function<std::unique_ptr<Operation>(BatchOptions&)>;

// With -q and -v. Without `repeat` there is nothing to time, and so no --repeat or --verify.
void add_machine_options(Options& options, MachineOptions& machine, int* repeat);

// Adds the options that every subcommand on the pipeline has. With no factory, the batch converts.
Action define_batch(Options& options, OperationFactory factory, Product product = Product::image);

}  // namespace gpuimg
