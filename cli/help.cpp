// CLI11's own pages differ between its versions: old ones wrap no line, and new ones wrap examples.

#include "cli/help.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/subcommands.hpp"
#include "core/base/text.hpp"

namespace gpuimg {
namespace {

constexpr std::size_t page_width = 80, option_column = 26, command_column = 16;

// `text` is wrapped in a column that begins at `indent`, beside `label` or else below it.
std::string entry(const std::string& label, std::string_view text, std::size_t indent) {
  const bool fits_beside = label.empty() || label.size() + 2 <= indent;
  std::string lines = fits_beside ? "" : label + "\n";
  std::string line = fmt::format("{:{}}", fits_beside ? label : "", indent);
  for (const std::string_view word : split(text, " ")) {
    if (line.size() > indent && line.size() + 1 + word.size() > page_width) {
      lines += line + "\n";
      line.assign(indent, ' ');
    }
    if (line.size() > indent) line += ' ';
    line += word;
  }
  return lines + line + "\n";
}

}  // namespace

std::string program_help_page() {
  std::string page = fmt::format(
      "{}\n\n"
      "Usage: gpuimg SUBCOMMAND INPUT... -o OUTPUT [options]\n"
      "       gpuimg SUBCOMMAND INPUT... [options] ! SUBCOMMAND [options] -o OUTPUT\n"
      "       gpuimg SUBCOMMAND --help    its options, their defaults, and examples\n"
      "       gpuimg --version           version, commit, back ends, GPU architectures\n\n"
      "Subcommands:\n",
      program_summary);
  for (const Subcommand& command : subcommands()) {
    page += entry(fmt::format("  {}", command.name), command.summary, command_column);
  }
  return page + "\n" + entry("", chains, 0) + "\n" + entry("", conventions, 0);
}

std::string command_help_page(const CommandHelp& command) {
  std::string page = fmt::format("{}\n\nUsage: {}\n", command.summary, command.usage);
  for (const HelpGroup& group : command.groups) {
    page += fmt::format("\n{}:\n", group.title);
    for (const OptionHelp& option : group.options) {
      const std::string label = fmt::format("  {}{}{}", fmt::join(option.names, ", "),
                                            option.form.empty() ? "" : " ", option.form);
      page += entry(label, option.text, option_column);
    }
  }
  return page + fmt::format("\nExamples:\n  {}\n", fmt::join(command.examples, "\n  "));
}

}  // namespace gpuimg
