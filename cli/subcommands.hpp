#pragma once

#include <array>
#include <span>
#include <string_view>

#include "cli/command.hpp"

namespace gpuimg {

struct Subcommand {
  const char* name;
  const char* summary;
  Action (*define)(Options&);
  std::array<std::string_view, 2> examples;  // What follows the name.
};

// The parser, --help, the man page and bash completion are all made from this table.
std::span<const Subcommand> subcommands();

}  // namespace gpuimg
