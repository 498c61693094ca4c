#include "cli/bash_completion.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/base/text.hpp"

namespace gpuimg {
namespace {

constexpr const char* script = R"(# shellcheck shell=bash
# Completion for gpuimg, generated from its table of subcommands.

_gpuimg() {{
  local word=$2 previous=$3 words='' files='' first=1 i
  # A lone ! starts the next step of a chain.
  for ((i = 2; i < COMP_CWORD; i++)); do
    if [[ ${{COMP_WORDS[i]}} == '!' ]]; then first=$((i + 1)); fi
  done
  # Bash splits --option=value into three words.
  if [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD - 2]}}; fi

  if ((COMP_CWORD == 1)); then
    words='{subcommands} --help --version'
  elif ((COMP_CWORD == first)); then
    words='{steps}'
  else
    case "${{COMP_WORDS[first]}} $previous" in
{value_cases}      *)
        [[ $word == -* ]] || files=yes
        case ${{COMP_WORDS[first]}} in
{option_cases}        esac
        ;;
    esac
  fi

  if [[ -n $files ]]; then
    COMPREPLY=()
    compopt -o default
  else
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
  fi
}}
complete -F _gpuimg gpuimg
)";

// The assignment that completes a value of this form. A number completes to nothing.
std::string completion_of(const std::string& form) {
  const auto begins_form = [&](const char* word) { return form.starts_with(word); };
  if (std::ranges::any_of(std::array{"FILE", "PATH", "DIR", "KERNEL"}, begins_form)) {
    return "files=yes";
  }
  const bool lists_choices = form == to_lower(form);
  return fmt::format("words='{}'", fmt::join(split(lists_choices ? form : "", "|"), " "));
}

}  // namespace

std::string bash_completion(const std::vector<CommandHelp>& commands) {
  std::vector<std::string> subcommands, steps;
  std::string value_cases, option_cases;
  for (const CommandHelp& command : commands) {
    subcommands.push_back(command.name);
    if (command.is_step) steps.push_back(command.name);
    std::vector<std::string> names;
    for (const HelpGroup& group : command.groups) {
      for (const OptionHelp& option : group.options) {
        if (option.is_positional()) continue;
        for (const std::string& name : option.names) {
          names.push_back(name);
          if (option.form.empty()) continue;
          value_cases +=
              fmt::format("      '{} {}') {} ;;\n", command.name, name, completion_of(option.form));
        }
      }
    }
    option_cases +=
        fmt::format("          {}) words='{}' ;;\n", command.name, fmt::join(names, " "));
  }
  return fmt::format(script, fmt::arg("subcommands", fmt::join(subcommands, " ")),
                     fmt::arg("steps", fmt::join(steps, " ")), fmt::arg("value_cases", value_cases),
                     fmt::arg("option_cases", option_cases));
}

}  // namespace gpuimg
