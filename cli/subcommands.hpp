#pragma once

#include <array>
#include <span>
#include <string_view>
#include <variant>

#include "cli/command.hpp"

namespace gpuimg {

struct StepDefinition {
  OperationFactory (*define)(Options&);
  Product product = Product::image;
};

struct Subcommand {
  const char* name;
  const char* summary;
  std::variant<Action (*)(Options&), StepDefinition> definition;
  std::array<std::string_view, 2> examples;  // What follows the name.

  const StepDefinition* as_step() const { return std::get_if<StepDefinition>(&definition); }
};

// The parser, --help, the man page and bash completion are all made from this table.
std::span<const Subcommand> subcommands();

}  // namespace gpuimg
