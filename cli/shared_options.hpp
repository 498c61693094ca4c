#pragma once

#include "cli/options.hpp"

namespace gpuimg {

void add_read_options(Options& options, ReadOptions& read);
void add_memory_option(Options& options, Index& bytes);
void add_verbosity_options(Options& options);

}  // namespace gpuimg
