#include "cli/config_file.hpp"

#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <iterator>
#include <string_view>

#include "cli/batch_command.hpp"
#include "cli/config_syntax.hpp"
#include "cli/nearest_name.hpp"
#include "core/base/text.hpp"

namespace gpuimg {
namespace {

constexpr int config_version = 1;

// One of a pair on the command line also replaces the other in the file.
constexpr std::array<std::array<std::string_view, 2>, 2> rivals{
    {{"quiet", "verbose"}, {"input", "from-list"}}};

struct Setting {
  Words values;  // A flag has one if it is on.
  int line = 0;  // 0 for the command line.
  bool is_in_section = false;
};
using Settings = std::map<std::string, Setting>;  // By key_of().

bool is_flag(const CLI::Option& option) { return option.get_items_expected_max() == 0; }
bool may_repeat(const CLI::Option& option) {
  return option.get_positional() || option.get_items_expected_max() > 1;
}
Words keys_of(const CLI::Option& option) {
  return option.get_positional() ? Words{"input"} : option.get_lnames();
}
std::string key_of(const CLI::Option& option) { return keys_of(option).back(); }

std::vector<CLI::Option*> options_of(CLI::App& command) {
  return command.get_options([](CLI::Option* option) {
    return !option->check_lname("help") && !option->check_lname("config");
  });
}

Words keys_of(CLI::App& command) {
  Words keys;
  for (const CLI::Option* option : options_of(command)) {
    std::ranges::copy(keys_of(*option), std::back_inserter(keys));
  }
  return keys;
}

bool has(const Words& words, const std::string& word) {
  return std::ranges::count(words, word) > 0;
}

CLI::Option* find_option(CLI::App& command, const std::string& key) {
  for (CLI::Option* option : options_of(command)) {
    if (has(keys_of(*option), key)) return option;
  }
  return nullptr;
}

Settings given_on_command_line(CLI::App& command) {
  Settings settings;
  for (const CLI::Option* option : options_of(command)) {
    if (option->count() == 0) continue;
    Words& values = settings[key_of(*option)].values;
    if (is_flag(*option) && !option->as<bool>()) continue;  // --flag=false
    std::ranges::copy(option->results(), std::back_inserter(values));
  }
  return settings;
}

Words flag_values(const ConfigEntry& entry) {
  const std::string word = to_lower(fmt::format("{}", fmt::join(entry.values, ",")));
  if (has({"", "true", "yes", "on", "1"}, word)) return {"true"};
  if (has({"false", "no", "off", "0"}, word)) return {};
  throw UsageError(fmt::format("{} is \"{}\"; give true or false", entry.key, word));
}

// Tries them on the option's own parser, while the line is still known.
Words checked_values(CLI::Option& option, const ConfigEntry& entry) {
  if (is_flag(option)) return flag_values(entry);
  if (entry.values.empty()) throw UsageError(fmt::format("write {} = VALUE", entry.key));
  if (option.get_positional()) return entry.values;
  Words values = entry.values;
  if (!may_repeat(option) && values.size() > 1) {
    const std::string form = option.get_type_name();
    if (form.starts_with("FILE") || form == "PATH" || form == "DIR") {
      throw UsageError(entry.key + " takes one path, not a list");
    }
    values = {fmt::format("{}", fmt::join(entry.values, ","))};
  }
  option.clear();
  option.add_result(values)->run_callback();
  return values;
}

void add_entry(Settings& settings, CLI::Option& option, const ConfigEntry& entry) {
  Setting& setting = settings[key_of(option)];
  if (setting.line > 0 && !may_repeat(option)) {
    throw UsageError(fmt::format("{} is already set in line {}; keep one of them",
                                 fmt::join(keys_of(option), " or "), setting.line));
  }
  std::ranges::move(checked_values(option, entry), std::back_inserter(setting.values));
  setting.line = entry.line;
}

// Comes before any other check, since a later version may explain a key that is unknown here.
void check_version(const std::string& path, const std::vector<ConfigSection>& sections) {
  for (const ConfigSection& section : sections) {
    for (const ConfigEntry& entry : section.entries) {
      if (entry.key != "version") continue;
      const int version =
          entry.values.size() == 1 ? parse_number<int>(entry.values[0]).value_or(0) : 0;
      if (version == config_version) continue;
      throw config_error(path, entry.line,
                         version < config_version
                             ? fmt::format("write version = {}", config_version)
                             : fmt::format("it has version {}, and this gpuimg reads version {}; "
                                           "use a newer gpuimg",
                                           version, config_version));
    }
  }
}

// Released files have a `mask` above the sections for biascorrect, which the searches passed over.
// So did match with what says which inputs a batch takes.
bool takes_shared(CLI::App& command, const std::string& key) {
  const bool is_search = command.get_name() == "lmax" || command.get_name() == "ivote3";
  const bool is_for_batches =
      command.get_name() == "match" && (key == "from-list" || key == "shard");
  return find_option(command, key) != nullptr && !(is_search && key == "mask") && !is_for_batches;
}

Settings given_in_file(const std::string& path, const std::vector<ConfigSection>& sections,
                       CLI::App& program, CLI::App& command, Words& unused) {
  Words own_keys = keys_of(*program.get_subcommand(command.get_name())), subcommands;
  own_keys.emplace_back("version");
  Words all_keys = own_keys;  // Ours first, so that they win a tie for the nearest name.
  for (CLI::App* other : program.get_subcommands([](CLI::App*) { return true; })) {
    subcommands.push_back(other->get_name());
    std::ranges::copy(keys_of(*other), std::back_inserter(all_keys));
  }
  Settings shared, own;
  for (const ConfigSection& section : sections) {
    const bool is_shared = section.name.empty();
    if (!is_shared && !has(subcommands, section.name)) {
      throw config_error(path, section.line,
                         fmt::format("there is no subcommand \"{}\"; did you mean [{}]?",
                                     section.name, nearest_name(section.name, subcommands)));
    }
    if (!is_shared && section.name != command.get_name()) continue;
    const Words& known = is_shared ? all_keys : own_keys;
    for (const ConfigEntry& entry : section.entries) {
      try {
        if (entry.key == "config") throw UsageError("one config file cannot name another");
        if (!has(known, entry.key)) {
          throw UsageError(fmt::format("{} has no option \"{}\"; did you mean {}?",
                                       is_shared ? "gpuimg" : section.name, entry.key,
                                       nearest_name(entry.key, known)));
        }
        if (CLI::Option* option = find_option(command, entry.key);
            option != nullptr && (!is_shared || takes_shared(command, entry.key))) {
          add_entry(is_shared ? shared : own, *option, entry);
        } else if (entry.key != "version") {
          unused.push_back(entry.key);
        }
      } catch (const UsageError& error) {
        throw config_error(path, entry.line, error.what());
      }
    }
  }
  for (auto& entry : own) entry.second.is_in_section = true;
  own.merge(shared);
  return own;
}

// An option of the whole chain may have come from the file for several steps. One of them stays:
// a section's before one above the sections, and then the first step's for reading, or the last's.
void keep_one(const CLI::Option& option, std::vector<Settings>& steps) {
  const std::string key = key_of(option);
  const bool is_input = key == "input" || key == "from-list",
             is_output = key == "output" || key == "format";
  const bool prefers_first = is_input || scope_of_group(option.get_group()) == Scope::reading;
  const Index count = std::ssize(steps);
  Settings::node_type kept;
  Index place = 0;
  for (Index turn = 0; turn < count; ++turn) {
    const Index step = prefers_first ? turn : count - 1 - turn;
    auto setting = steps[step].extract(key);
    if (!setting || (turn > 0 && (is_input || is_output))) continue;
    if (kept && (kept.mapped().is_in_section || !setting.mapped().is_in_section)) continue;
    kept = std::move(setting);
    place = step;
  }
  if (kept) steps[place].insert(std::move(kept));
}

Words written_out(CLI::App& command, const Settings& settings) {
  Words arguments{command.get_name()}, inputs;
  for (const CLI::Option* option : options_of(command)) {
    const auto found = settings.find(key_of(*option));
    if (found == settings.end()) continue;
    if (option->get_positional()) {
      inputs = found->second.values;
      continue;
    }
    for (const std::string& value : found->second.values) {
      arguments.push_back("--" + found->first);
      if (!is_flag(*option)) arguments.push_back(value);
    }
  }
  const bool look_like_options =
      std::ranges::any_of(inputs, [](const std::string& input) { return input.starts_with('-'); });
  if (look_like_options) arguments.emplace_back("--");
  arguments.insert(look_like_options ? arguments.end() : arguments.begin() + 1, inputs.begin(),
                   inputs.end());
  return arguments;
}

}  // namespace

std::string ExpandedCommand::located(const std::string& message) const {
  for (const std::string_view word : split(message, " ,;:()")) {
    const auto origin = origins.find(std::string(word));
    if (origin != origins.end()) return origin->second + ": " + message;
    if (word.starts_with("--")) break;  // The first option named is the one at fault.
  }
  return message;
}

ExpandedCommand expand_config(CLI::App& program, const std::vector<CLI::App*>& steps) {
  std::string path;
  std::vector<Settings> given, from_file;
  for (CLI::App* command : steps) {
    if (command->count("--config") > 0) path = command->get_option("--config")->results().front();
    given.push_back(given_on_command_line(*command));
  }
  const auto sections = read_config(path);
  check_version(path, sections);
  Words unused, names;
  for (CLI::App* command : steps) {
    from_file.push_back(given_in_file(path, sections, program, *command, unused));
    names.push_back(command->get_name());
  }

  for (const CLI::Option* option : options_of(*steps.front())) {
    if (steps.size() > 1) {
      if (!option->get_positional() && scope_of_group(option->get_group()) == Scope::step) continue;
      keep_one(*option, from_file);
    }
    const std::string key = key_of(*option);
    if (std::ranges::none_of(given, [&](const Settings& step) { return step.contains(key); }))
      continue;
    for (Settings& step : from_file) {
      step.erase(key);
      for (const auto& [one, other] : rivals) {
        if (key == one || key == other) step.erase(std::string(key == one ? other : one));
      }
    }
  }

  ExpandedCommand expanded;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    given[i].merge(from_file[i]);
    if (i > 0) expanded.arguments.emplace_back("!");
    std::ranges::copy(written_out(*steps[i], given[i]), std::back_inserter(expanded.arguments));
    for (const auto& [key, setting] : given[i]) {
      if (setting.line > 0)
        expanded.origins["--" + key] = fmt::format("{}: line {}", path, setting.line);
    }
  }
  Words passed_over;
  for (const std::string& key : unused) {
    const auto takes_it = [&](CLI::App* command) { return takes_shared(*command, key); };
    if (!has(passed_over, key) && std::ranges::none_of(steps, takes_it)) passed_over.push_back(key);
  }
  if (!passed_over.empty()) {
    expanded.note = fmt::format("{}: passing over what {} does not take: {}", path,
                                fmt::join(names, " ! "), fmt::join(passed_over, ", "));
  }
  return expanded;
}

}  // namespace gpuimg
