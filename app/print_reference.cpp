// Run by the build: prints the man page, or the script for bash completion.

#include <fmt/core.h>

#include <cstdlib>
#include <stdexcept>

#include "cli/bash_completion.hpp"
#include "cli/command_line.hpp"
#include "cli/man_page.hpp"
#include "core/batch/report.hpp"

int main(int argc, char** argv) try {
  const std::string_view kind = argc == 2 ? argv[1] : "";
  const auto commands = gpuimg::describe_subcommands();
  if (kind != "man" && kind != "bash") throw std::invalid_argument("give man or bash");
  fmt::print("{}", kind == "man" ? gpuimg::man_page(commands, gpuimg::version())
                                 : gpuimg::bash_completion(commands));
  return std::fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpuimg_reference: %s\n", error.what());
  return EXIT_FAILURE;
}
