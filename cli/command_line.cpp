#include "cli/command_line.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "cli/config_file.hpp"
#include "cli/log.hpp"
#include "cli/nearest_name.hpp"
#include "cli/subcommands.hpp"

namespace gpuimg {
namespace {

// Returns an action for each of subcommands().
std::vector<Action> declare(CLI::App& program) {
  program.set_version_flag("--version", std::string());
  program.require_subcommand(0, 1);
  std::vector<Action> actions;
  for (const Subcommand& entry : subcommands()) {
    CLI::App* command = program.add_subcommand(entry.name, entry.summary);
    command->set_help_flag();
    Options options(*command);
    actions.push_back(entry.define(options));
    command->add_option("--config", "Lines of option = value; the command line wins over them")
        ->type_name("FILE")
        ->group("General");
    command->set_help_flag("-h,--help", "Print this page")->group("General");
  }
  return actions;
}

CommandHelp describe(CLI::App& command) {
  const Subcommand& entry =
      *std::ranges::find(subcommands(), command.get_name(), &Subcommand::name);
  const Options options(command);
  const std::string start = fmt::format("gpuimg {} ", entry.name);
  return {
      .name = entry.name,
      .summary = entry.summary,
      .usage = start + options.usage(),
      .groups = options.help(),
      .examples = {start + std::string(entry.examples[0]), start + std::string(entry.examples[1])}};
}

std::string hint_for(std::string_view typed, const std::vector<std::string>& names) {
  const std::string nearest = nearest_name(typed, names);
  const bool is_near = nearest.starts_with(typed) ||
                       2 * edit_distance(typed.substr(0, 64), nearest) <= nearest.size();
  return is_near ? fmt::format("did you mean {}? See", nearest) : "see";
}

void refuse_unknown_subcommand(const std::string& word) {
  std::vector<std::string> names;
  for (const Subcommand& entry : subcommands()) names.emplace_back(entry.name);
  if (word.starts_with('-') || std::ranges::count(names, word) > 0) return;
  throw UsageError(fmt::format("there is no subcommand \"{}\"; {} `gpuimg --help`", word,
                               hint_for(word, names)));
}

// After a failed parse: a mistyped option is the likely cause of whatever CLI11 noticed first.
void refuse_unknown_option(CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  for (const std::string& word : command.remaining()) {
    if (word == "--") return;
    if (!word.starts_with("--")) continue;
    const std::string typed = word.substr(0, word.find('='));
    throw UsageError(fmt::format("{0} has no option {1}; {2} `gpuimg {0} --help`",
                                 command.get_name(), typed, hint_for(typed, names)));
  }
}

// Throws CLI::Success for --help and --version.
void parse(CLI::App& program, const std::vector<std::string>& arguments) {
  if (!arguments.empty()) refuse_unknown_subcommand(arguments.front());
  try {
    program.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success&) {
    throw;
  } catch (const CLI::ParseError& error) {
    const auto chosen = program.get_subcommands();
    if (!chosen.empty()) refuse_unknown_option(*chosen.front());
    throw UsageError(fmt::format("{}; see `gpuimg {}--help`", error.what(),
                                 chosen.empty() ? "" : chosen.front()->get_name() + " "));
  }
}

// A trial parse, in which nothing is required yet, shows what the command line itself gives.
ExpandedCommand with_config(const std::vector<std::string>& arguments) {
  const auto is_config = [](const std::string& word) { return word.starts_with("--config"); };
  if (std::ranges::none_of(arguments, is_config)) return {arguments};
  CLI::App trial;
  const auto actions = declare(trial);  // They own what the options write to.
  for (const Subcommand& entry : subcommands()) {
    for (CLI::Option* option : trial.get_subcommand(entry.name)->get_options()) {
      option->required(false);
    }
  }
  try {
    parse(trial, arguments);
  } catch (const CLI::Success&) {
    return {arguments};
  }
  const auto chosen = trial.get_subcommands();
  if (chosen.empty() || chosen.front()->count("--config") == 0) return {arguments};
  return expand_config(trial);
}

ExitStatus parse_and_run(int argc, const char* const* argv, const GpuAccess& gpu,
                         const char* version_text) {
  const ExpandedCommand command = with_config({argv + 1, argv + argc});
  CLI::App program;
  const std::vector<Action> actions = declare(program);
  try {
    parse(program, command.arguments);
    if (!command.note.empty()) log_info(command.note);
    for (std::size_t i = 0; i < subcommands().size(); ++i) {
      if (program.got_subcommand(subcommands()[i].name))
        return actions[i]({command.arguments, gpu});
    }
  } catch (const CLI::CallForVersion&) {
    fmt::print("{}\n", version_text);
    return ExitStatus::done;
  } catch (const CLI::CallForHelp&) {
    const auto chosen = program.get_subcommands();
    fmt::print("{}", chosen.empty() ? program_help_page(describe_subcommands())
                                    : command_help_page(describe(*chosen.front())));
    return ExitStatus::done;
  } catch (const UsageError& error) {
    throw UsageError(command.located(error.what()));
  }
  std::fputs(program_help_page(describe_subcommands()).c_str(), stderr);
  return ExitStatus::wrong_usage;
}

}  // namespace

std::vector<CommandHelp> describe_subcommands() {
  CLI::App program;
  const auto actions = declare(program);  // They own what the options write to.
  std::vector<CommandHelp> commands;
  for (const Subcommand& entry : subcommands()) {
    commands.push_back(describe(*program.get_subcommand(entry.name)));
  }
  return commands;
}

ExitStatus run_command_line(int argc, const char* const* argv, const GpuAccess& gpu,
                            const char* version_text) {
  try {
    const ExitStatus status = parse_and_run(argc, argv, gpu, version_text);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw Error("cannot write to standard output; check where it goes");
    return status;
  } catch (const UsageError& error) {
    log_error(error.what());
    return ExitStatus::wrong_usage;
  } catch (const BackendUnavailable& error) {
    log_error(error.what());
    return ExitStatus::no_backend;
  } catch (const std::bad_alloc&) {
    log_error("out of memory; check `ulimit -v`, or give a smaller --memory");
    return ExitStatus::failed;
  } catch (const std::exception& error) {
    log_error(error.what());
    return ExitStatus::failed;
  }
}

}  // namespace gpuimg
