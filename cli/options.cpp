#include "cli/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include "core/base/text.hpp"

namespace gpuimg {
namespace {

// Puts the option and its value in front of a parser's remedy.
Options::Parse naming(const std::string& name, Options::Parse parse) {
  return [name, parse = std::move(parse)](const std::string& text) {
    try {
      parse(text);
    } catch (const UsageError& error) {
      throw UsageError(
          fmt::format("{} is \"{}\"; {}", split(name, ",").back(), text, error.what()));
    }
  };
}

double to_number(const std::string& text) {
  const auto number = parse_number<double>(trim(text));
  if (!number) throw UsageError("give a number, such as 1.5");
  return *number;
}

std::vector<std::string> names_of(const CLI::Option& option) {
  if (option.get_positional()) {
    return {option.get_single_name() + (option.get_items_expected_max() > 1 ? "..." : "")};
  }
  std::vector<std::string> names;
  for (const std::string& name : option.get_snames()) names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) names.push_back("--" + name);
  return names;
}

OptionHelp help_of(const CLI::Option& option) {
  OptionHelp help{.names = names_of(option), .text = option.get_description()};
  if (option.get_items_expected_max() == 0) return help;  // A flag.
  help.form = option.get_type_name();
  if (option.get_required()) help.text += " (required)";
  if (!option.get_default_str().empty())
    help.text += " (default: " + option.get_default_str() + ")";
  return help;
}

}  // namespace

std::vector<HelpGroup> Options::help() const {
  std::vector<HelpGroup> groups{{"Arguments"}};
  for (const CLI::Option* option : command_.get_options()) {
    const std::string title = option->get_positional() ? groups.front().title : option->get_group();
    auto group = std::ranges::find(groups, title, &HelpGroup::title);
    if (group == groups.end()) group = groups.insert(group, {title});
    group->options.push_back(help_of(*option));
  }
  return groups;
}

std::string Options::usage() const {
  std::string positionals, required;
  for (const CLI::Option* option : command_.get_options()) {
    const OptionHelp help = help_of(*option);
    if (option->get_positional()) {
      positionals += help.names.front() + " ";
    } else if (option->get_required()) {
      required += fmt::format("{} {} ", help.names.front(), help.form);
    }
  }
  return positionals + required + "[options]";
}

Options& Options::declared(CLI::Option* option) {
  last_ = option;
  if (option->nonpositional()) option->group(group_);
  return *this;
}

Options& Options::required() {
  last_->required();
  return *this;
}

Options& Options::show_default(const std::string& text) {
  last_->default_str(text);
  return *this;
}

Options& Options::flag(const std::string& name, bool& value, const std::string& help) {
  return declared(command_.add_flag(name, value, help));
}

Options& Options::positionals(const std::string& name, std::vector<std::string>& values,
                              const std::string& help) {
  return declared(command_.add_option(name, values, help)->type_name(""));
}

Options& Options::parsed(const std::string& name, const std::string& form, Parse parse,
                         const std::string& help) {
  return declared(
      command_.add_option_function<std::string>(name, naming(name, std::move(parse)), help)
          ->type_name(form));
}

Options& Options::repeated(const std::string& name, const std::string& form, Parse parse,
                           const std::string& help) {
  const auto take_all = [take =
                             naming(name, std::move(parse))](const std::vector<std::string>& all) {
    std::ranges::for_each(all, take);
  };
  return declared(command_.add_option_function<std::vector<std::string>>(name, take_all, help)
                      ->allow_extra_args(false)
                      ->type_name(form));
}

Options& Options::text(const std::string& name, const std::string& form, std::string& value,
                       const std::string& help) {
  const auto parse = [&value](const std::string& text) {
    if (text.empty()) throw UsageError("give it a value");
    value = text;
  };
  return parsed(name, form, parse, help);
}

Options& Options::number(const std::string& name, double& value, const std::string& help) {
  const auto parse = [&value](const std::string& text) { value = to_number(text); };
  return parsed(name, "NUMBER", parse, help).show_default(fmt::format("{}", value));
}

Options& Options::number(const std::string& name, std::optional<double>& value,
                         const std::string& help) {
  return parsed(
      name, "NUMBER", [&value](const std::string& text) { value = to_number(text); }, help);
}

Options& Options::integer(const std::string& name, int& value, int min, int max,
                          const std::string& help) {
  const auto parse = [&value, min, max](const std::string& text) {
    const auto number = parse_number<int>(trim(text));
    if (!number || *number < min || *number > max) {
      throw UsageError(fmt::format("give a whole number from {} to {}", min, max));
    }
    value = *number;
  };
  parsed(name, "N", parse, help);
  return value >= min ? show_default(std::to_string(value)) : *this;
}

Options& Options::one_of(const std::string& name, std::span<const std::string_view> names,
                         std::function<void(int)> set, const std::string& help) {
  const auto parse = [names, set = std::move(set)](const std::string& text) {
    const auto found = std::find(names.begin(), names.end(), to_lower(text));
    if (found == names.end())
      throw UsageError(fmt::format("give one of {}", fmt::join(names, ", ")));
    set(static_cast<int>(found - names.begin()));
  };
  return parsed(name, fmt::format("{}", fmt::join(names, "|")), parse, help);
}

}  // namespace gpuimg
