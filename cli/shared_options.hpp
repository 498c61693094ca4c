#pragma once

#include "cli/options.hpp"
#include "core/ops/lengths.hpp"

namespace gpuimg {

void add_read_options(Options& options, ReadOptions& read);
void add_store_options(Options& options, WriteOptions& write);
void add_memory_option(Options& options, Index& bytes);
void add_verbosity_options(Options& options);

// Sets `lengths`, which may be optional, from "5", "5,5,2" or "5um".
template <class Target>
Options& add_lengths(Options& options, const std::string& name, Target& lengths,
                     const std::string& help) {
  return options.parsed(
      name, "R|X,Y,Z", [&lengths](const std::string& text) { lengths = Lengths::parse(text); },
      help);
}

}  // namespace gpuimg
