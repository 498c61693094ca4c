#include "cli/command_line.hpp"

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>

#include "cli/batch_command.hpp"
#include "cli/config_file.hpp"
#include "cli/log.hpp"
#include "cli/nearest_name.hpp"

namespace gpuimg {
namespace {

constexpr std::size_t most_steps = 64;

const Subcommand* find_subcommand(const std::string& name) {
  const auto entry = std::ranges::find(subcommands(), name, &Subcommand::name);
  return entry == subcommands().end() ? nullptr : &*entry;
}

CLI::App& add_subcommand(CLI::App& program, const Subcommand& entry,
                         const std::function<void(Options&)>& declare) {
  CLI::App& command = *program.add_subcommand(entry.name, entry.summary);
  command.set_help_flag();
  Options options(command);
  declare(options);
  command.add_option("--config", "Lines of option = value; the command line wins over them")
      ->type_name("FILE")
      ->group("General");
  command.set_help_flag("-h,--help", "Print this page")->group("General");
  return command;
}

// Returns an action for each of subcommands(). They own what the options write to. Declaring takes
// as long as a small job, so with `words` the subcommands that they do not name are left out.
std::vector<Action> declare(CLI::App& program, const Words* words = nullptr) {
  program.set_version_flag("--version", std::string());
  program.require_subcommand(0, 1);
  std::vector<Action> actions;
  for (const Subcommand& entry : subcommands()) {
    if (words != nullptr && std::ranges::count(*words, entry.name) == 0) {
      actions.emplace_back();
      continue;
    }
    add_subcommand(program, entry, [&](Options& options) {
      if (entry.as_step() == nullptr)
        return actions.push_back(std::get<0>(entry.definition)(options));
      const auto batch = std::make_shared<BatchCommand>(std::vector{&entry});
      batch->declare(0, options);
      actions.emplace_back(std::bind_front(&BatchCommand::run, batch));
    });
  }
  return actions;
}

CommandHelp describe(CLI::App& command) {
  const Subcommand& entry = *find_subcommand(command.get_name());
  const Options options(command);
  const std::string start = fmt::format("gpuimg {} ", entry.name);
  return {
      .name = entry.name,
      .summary = entry.summary,
      .usage =
          start + options.usage() +
          (entry.as_step() != nullptr && entry.as_step()->product == Product::image ? " [! STEP]..."
                                                                                    : ""),
      .groups = options.help(),
      .examples = {start + std::string(entry.examples[0]), start + std::string(entry.examples[1])},
      .is_step = entry.as_step() != nullptr};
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

void refuse_repeated_option(const CLI::App& command) {
  for (const CLI::Option* option : command.get_options()) {
    if (option->count() < 2 || option->get_items_expected_max() != 1) continue;
    throw UsageError(fmt::format(
        "--{} is given more than once; keep one",
        option->get_lnames().empty() ? option->get_name() : option->get_lnames().back()));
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
    if (!chosen.empty()) {
      refuse_unknown_option(*chosen.front());
      refuse_repeated_option(*chosen.front());
    }
    throw UsageError(fmt::format("{}; see `gpuimg {}--help`", error.what(),
                                 chosen.empty() ? "" : chosen.front()->get_name() + " "));
  }
}

// At each lone "!". Right after "--", it is a file's name.
std::vector<Words> split_into_steps(const Words& arguments) {
  const Subcommand* first = arguments.empty() ? nullptr : find_subcommand(arguments.front());
  if (first == nullptr || first->as_step() == nullptr) return {arguments};
  std::vector<Words> steps(1);
  for (const std::string& word : arguments) {
    if (std::error_code ignored; word.starts_with('!') &&
                                 find_subcommand(word.substr(1)) != nullptr &&
                                 !std::filesystem::exists(word, ignored)) {
      throw UsageError(fmt::format("there is no input {}; put a space after the !", word));
    }
    if (word == "!" && (steps.back().empty() || steps.back().back() != "--")) {
      steps.emplace_back();
    } else {
      steps.back().push_back(word);
    }
  }
  for (const Words& step : steps) {
    // Help is about one subcommand.
    if (std::ranges::count(step, "--help") + std::ranges::count(step, "-h") > 0) return {step};
  }
  return steps;
}

std::vector<const Subcommand*> subcommands_of(const std::vector<Words>& steps) {
  if (steps.size() > most_steps)
    throw UsageError(fmt::format("a chain has at most {} steps; split it", most_steps));
  std::vector<const Subcommand*> chain;
  for (const Words& words : steps) {
    const std::size_t number = chain.size() + 1;
    if (words.empty() || words.front().starts_with('-')) {
      throw UsageError(
          fmt::format("step {} {}; put a subcommand after each !, as in `! lmax --radius 3`",
                      number, words.empty() ? "is empty" : "has no subcommand"));
    }
    const std::string label = step_label(std::ssize(chain), std::ssize(steps), words.front());
    try {
      refuse_unknown_subcommand(words.front());
    } catch (const UsageError& error) {
      throw UsageError(label + error.what());
    }
    const Subcommand* entry = find_subcommand(words.front());
    if (entry->as_step() == nullptr)
      throw UsageError(label +
                       "it takes no image from a step before it; run it as a command of its own");
    if (!chain.empty() && chain.back()->as_step()->product != Product::image) {
      throw UsageError(fmt::format(
          "{}no step can follow {}, which makes {}; put it last", label, chain.back()->name,
          chain.back()->as_step()->product == Product::points ? "points" : "features"));
    }
    chain.push_back(entry);
  }
  return chain;
}

// A parser for each step of a command line, and what they stand for.
class Parsers {
 public:
  // In a trial nothing is required, so that it shows what the command line itself gives.
  Parsers(const Words& arguments, bool is_trial)
      : steps_(split_into_steps(arguments)), programs_(steps_.size()) {
    if (steps_.size() == 1) {
      actions_ = declare(programs_.front(), &steps_.front());
    } else {
      declare_chain();
    }
    if (!is_trial) return;
    for (CLI::App& program : programs_) {
      for (CLI::App* command : program.get_subcommands([](CLI::App*) { return true; })) {
        for (CLI::Option* option : command->get_options()) option->required(false);
      }
    }
  }

  // Throws CLI::Success for --help and --version.
  void parse_all() {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      try {
        parse(programs_[i], steps_[i]);
        if (i > 0) refuse_repeats(i);
      } catch (const UsageError& error) {
        throw UsageError(step_label(static_cast<Index>(i), std::ssize(steps_), steps_[i].front()) +
                         error.what());
      }
    }
  }

  // One for each step; none where no subcommand was named.
  std::vector<CLI::App*> commands() const {
    std::vector<CLI::App*> all;
    for (const CLI::App& program : programs_)
      std::ranges::copy(program.get_subcommands(), std::back_inserter(all));
    return all;
  }

  const Action& action() const {
    return actions_.at(steps_.size() > 1 ? 0
                                         : find_subcommand(commands().front()->get_name()) -
                                               subcommands().data());
  }

 private:
  void declare_chain() {
    const std::vector<const Subcommand*> chain = subcommands_of(steps_);
    const auto batch = std::make_shared<BatchCommand>(chain);
    for (Index i = 0; i < std::ssize(chain); ++i) {
      programs_[i].require_subcommand(0, 1);
      add_subcommand(programs_[i], *chain[i],
                     [&](Options& options) { batch->declare(i, options); });
    }
    actions_ = {std::bind_front(&BatchCommand::run, batch)};
  }

  void refuse_repeats(std::size_t step) const {
    const std::vector<CLI::App*> parsed = commands();
    for (const CLI::Option* option : parsed[step]->get_options()) {
      if (option->count() == 0) continue;
      if (option->get_positional()) {
        throw UsageError(
            fmt::format("\"{}\" is no option; put inputs after the first subcommand, and write "
                        "lists with commas",
                        option->results().front()));
      }
      for (std::size_t earlier = 0;
           earlier < step && scope_of_group(option->get_group()) != Scope::step; ++earlier) {
        if (parsed[earlier]->count(option->get_name()) == 0) continue;
        throw UsageError(fmt::format(
            "{} is already given in step {}, and holds for the whole chain; give it once",
            option->get_name(), earlier + 1));
      }
    }
  }

  std::vector<Words> steps_;
  std::vector<CLI::App> programs_;
  std::vector<Action> actions_;
};

ExpandedCommand with_config(const Words& arguments) {
  const auto is_config = [](const std::string& word) { return word.starts_with("--config"); };
  if (std::ranges::none_of(arguments, is_config)) return {arguments};
  Parsers trial(arguments, true);
  try {
    trial.parse_all();
  } catch (const CLI::Success&) {
    return {arguments};
  }
  if (std::ranges::none_of(trial.commands(),
                           [](CLI::App* command) { return command->count("--config") > 0; }))
    return {arguments};
  CLI::App program;
  const auto actions = declare(program);
  return expand_config(program, trial.commands());
}

ExitStatus parse_and_run(int argc, const char* const* argv, const GpuAccess& gpu,
                         const char* version_text) {
  const ExpandedCommand command = with_config({argv + 1, argv + argc});
  Parsers parsers(command.arguments, false);
  try {
    parsers.parse_all();
    if (!command.note.empty()) log_info(command.note);
    if (!parsers.commands().empty()) return parsers.action()({command.arguments, gpu});
  } catch (const CLI::CallForVersion&) {
    fmt::print("{}\n", version_text);
    return ExitStatus::done;
  } catch (const CLI::CallForHelp&) {
    const auto chosen = parsers.commands();
    fmt::print("{}",
               chosen.empty() ? program_help_page() : command_help_page(describe(*chosen.front())));
    return ExitStatus::done;
  } catch (const UsageError& error) {
    throw UsageError(command.located(error.what()));
  }
  std::fputs(program_help_page().c_str(), stderr);
  return ExitStatus::wrong_usage;
}

}  // namespace

void check_arguments(const Words& arguments) {
  Parsers(with_config(arguments).arguments, true).parse_all();
}

std::vector<CommandHelp> describe_subcommands() {
  CLI::App program;
  const auto actions = declare(program);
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
