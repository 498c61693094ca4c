#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/help.hpp"
#include "core/io/image_io.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace gpuimg {

// Declares one subcommand's options. It keeps CLI11, which takes ten seconds to compile, out of the
// subcommands' files. A variable's value when it is declared is the default that --help shows.
class Options {
 public:
  using Parse = std::function<void(const std::string&)>;  // Throws UsageError.

  explicit Options(CLI::App& command) : command_(command) {}

  // The heading in --help for the options that follow.
  void group(std::string title) { group_ = std::move(title); }

  Options& flag(const std::string& name, bool& value, const std::string& help);
  Options& text(const std::string& name, const std::string& form, std::string& value,
                const std::string& help);
  Options& number(const std::string& name, double& value, const std::string& help);
  Options& number(const std::string& name, std::optional<double>& value, const std::string& help);
  Options& integer(const std::string& name, int& value, int min, int max, const std::string& help);
  Options& positionals(const std::string& name, std::vector<std::string>& values,
                       const std::string& help);
  Options& parsed(const std::string& name, const std::string& form, Parse parse,
                  const std::string& help);
  Options& repeated(const std::string& name, const std::string& form, Parse parse,
                    const std::string& help);

  // `names` are in the order of the enumerators.
  template <class Enum>
  Options& choice(const std::string& name, Enum& value, std::span<const std::string_view> names,
                  const std::string& help) {
    one_of(
        name, names, [&value](int index) { value = static_cast<Enum>(index); }, help);
    return show_default(std::string(names[static_cast<int>(value)]));
  }
  template <class Enum>
  Options& choice(const std::string& name, std::optional<Enum>& value,
                  std::span<const std::string_view> names, const std::string& help) {
    return one_of(
        name, names, [&value](int index) { value = static_cast<Enum>(index); }, help);
  }

  // These are about the option that was declared last.
  Options& required();
  Options& show_default(const std::string& text);

  // All that has been declared: as --help lists it, and what of it a usage line shows.
  std::vector<HelpGroup> help() const;
  std::string usage() const;

 private:
  Options& one_of(const std::string& name, std::span<const std::string_view> names,
                  std::function<void(int)> set, const std::string& help);
  Options& declared(CLI::Option* option);

  CLI::App& command_;
  CLI::Option* last_ = nullptr;
  std::string group_ = "Options";
};

}  // namespace gpuimg
