#pragma once

#include <string>
#include <vector>

namespace gpuimg {

struct OptionHelp {
  std::vector<std::string> names;  // "-o" and "--output", or one such as "INPUT...".
  std::string form;  // Of the value: CAPITALS stand for one, small|letters are typed as they are.
  std::string text;  // With the default, or that the option is required.

  bool is_positional() const { return !names.front().starts_with('-'); }
};

struct HelpGroup {
  std::string title;
  std::vector<OptionHelp> options;
};

struct CommandHelp {
  std::string name, summary, usage;
  std::vector<HelpGroup> groups;
  std::vector<std::string> examples;
  bool is_step = false;  // It can stand in a chain.
};

inline constexpr const char* program_summary =
    "Filter images and volumes, and find cells and features, on the GPU or the CPU";
inline constexpr const char* conventions =
    "Lists of numbers are in x,y,z order, and one number stands for all axes. Indices count from "
    "0. Results go to files or stdout, and messages to stderr.";

inline constexpr const char* chains =
    "A lone ! starts the next step of a chain, which gets the last one's image unrounded and with "
    "no file between them. Options for reading, output, the batch and the machine may stand in any "
    "step, once. ivote3, lmax and sift end a chain.";

// What `gpuimg --help` and `gpuimg SUBCOMMAND --help` print.
std::string program_help_page();
std::string command_help_page(const CommandHelp& command);

}  // namespace gpuimg
