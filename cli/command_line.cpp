#include "cli/command_line.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <array>
#include <cstdio>

#include "cli/command.hpp"
#include "cli/config_file.hpp"
#include "cli/log.hpp"
#include "core/pipeline/report.hpp"

namespace gpuimg {
namespace {

struct Subcommand {
  const char* name;
  const char* summary;
  Action (*define)(Options&);
  std::array<const char*, 2> examples;
};

constexpr std::array subcommands{
    Subcommand{"convolve",
               "Filter images and volumes with a kernel",
               define_convolve,
               {"photo.jpg --kernel gaussian:2 -o blurred.png",
                "stacks/ --kernel psf.tif --normalize -o filtered/ --report times.json"}},
    Subcommand{"fft-filter",
               "Filter images and volumes by frequency",
               define_fft_filter,
               {"photo.jpg --highpass 4 --keep-mean --pad -o flat.png --preview preview.png",
                "scans/ --notch 40,-12:3 -o clean/ --spectrum spectra/"}},
    Subcommand{"ivote3",
               "Find cell centres, given their radius",
               define_ivote3,
               {"nuclei.tif --radius 7,7,3 -o cells.csv --preview cells.png",
                "stacks/ --radius 5um --polarity dark -o tables/ --report counts.json"}},
    Subcommand{"lmax",
               "Find local maxima or minima",
               define_lmax,
               {"spots.tif --radius 3 --threshold 500 --subvoxel -o spots.csv",
                "stacks/ --radius 2um --max-count 100 -o tables/ --preview previews/"}},
    Subcommand{"sift",
               "Find and describe features in pictures",
               define_sift,
               {"photos/ --max-features 8192 -o features/",
                "photo.jpg --dsp -o photo.npz --preview features.png"}},
    Subcommand{
        "match",
        "Pair the features of two pictures or feature files",
        define_match,
        {"a.jpg b.jpg -o pairs.csv --preview pairs.png", "a.npz b.npz --ratio 0.7 --cross-check"}},
    Subcommand{"biascorrect",
               "Remove the shading from MRI scans",
               define_biascorrect,
               {"t1.nii.gz -o corrected.nii.gz --field field.nii.gz --preview check.png",
                "scans/ --mask 'masks/{stem}.nii.gz' -o corrected/ --save-model models/"}},
    Subcommand{"convert",
               "Change format, type or channel",
               define_convert,
               {"stack.tif -o stack.vol", "scans/ --format npy --type f32 -o arrays/"}},
    Subcommand{"compare",
               "Check that two files or folders hold the same values",
               define_compare,
               {"old.tif new.tif --atol 0.5 --diff diff.png",
                "expected/ results/ --rtol 1e-5 --junit compare.xml"}},
    Subcommand{
        "info", "Describe files, or this machine", define_info, {"stack.tif", "scans/ --json"}},
    Subcommand{"report",
               "Merge and summarise timing reports",
               define_report,
               {"times.json", "reports/ -o summary.html"}},
};

// Returns an action for each of `subcommands`.
std::vector<Action> declare(CLI::App& program) {
  program.set_version_flag("--version", fmt::format("gpuimg {}", version()));
  program.require_subcommand(0, 1);
  std::vector<Action> actions;
  for (const Subcommand& entry : subcommands) {
    CLI::App* command = program.add_subcommand(entry.name, entry.summary);
    command->footer(fmt::format("Examples:\n  gpuimg {0} {1}\n  gpuimg {0} {2}", entry.name,
                                entry.examples[0], entry.examples[1]));
    command->add_option("--config", "Lines of option = value; the command line wins over them")
        ->type_name("FILE");
    Options options(*command);
    actions.push_back(entry.define(options));
  }
  return actions;
}

// Throws CLI::Success for --help and --version.
void parse(CLI::App& program, const std::vector<std::string>& arguments) {
  try {
    program.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success&) {
    throw;
  } catch (const CLI::ParseError& error) {
    const auto chosen = program.get_subcommands();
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
  for (const Subcommand& entry : subcommands) {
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

ExitStatus parse_and_run(int argc, const char* const* argv, const GpuAccess& gpu) {
  const ExpandedCommand command = with_config({argv + 1, argv + argc});
  CLI::App program("Fast filters for images and volumes, on the GPU or the CPU.", "gpuimg");
  const std::vector<Action> actions = declare(program);
  try {
    parse(program, command.arguments);
    if (!command.note.empty()) log_info(command.note);
    for (std::size_t i = 0; i < subcommands.size(); ++i) {
      if (program.got_subcommand(subcommands[i].name)) return actions[i]({command.arguments, gpu});
    }
  } catch (const CLI::Success& request) {
    program.exit(request);
    return ExitStatus::done;
  } catch (const UsageError& error) {
    throw UsageError(command.located(error.what()));
  }
  std::fputs(program.help().c_str(), stderr);
  return ExitStatus::wrong_usage;
}

}  // namespace

ExitStatus run_command_line(int argc, const char* const* argv, const GpuAccess& gpu) {
  try {
    const ExitStatus status = parse_and_run(argc, argv, gpu);
    if (std::fflush(stdout) != 0)
      throw Error("cannot write to standard output; check where it goes");
    return status;
  } catch (const UsageError& error) {
    log_error(error.what());
    return ExitStatus::wrong_usage;
  } catch (const BackendUnavailable& error) {
    log_error(error.what());
    return ExitStatus::no_backend;
  } catch (const std::exception& error) {
    log_error(error.what());
    return ExitStatus::failed;
  }
}

}  // namespace gpuimg
