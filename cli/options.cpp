#include "cli/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "core/text.hpp"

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

}  // namespace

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
