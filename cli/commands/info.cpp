#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/command.hpp"
#include "cli/describe_image.hpp"
#include "cli/log.hpp"
#include "cli/shared_options.hpp"
#include "core/base/error.hpp"
#include "core/base/parallel.hpp"
#include "core/batch/backend_choice.hpp"
#include "core/batch/find_inputs.hpp"
#include "core/batch/report.hpp"
#include "core/io/slices.hpp"

namespace gpuimg {
namespace {

struct InfoOptions {
  std::vector<std::string> inputs;
  bool recursive = false, json = false;
  ReadOptions read;
  MachineOptions machine;
};

void print_machine(const GpuAccess& gpu, bool as_json) {
  Json json{{"version", version()},
            {"backends", {"cpu"}},
            {"threads", thread_count()},
            {"gpus", Json::array()}};
  std::string text = fmt::format("gpuimg {}\nback ends\n  cpu   {}\n", version(),
                                 count_of(thread_count(), "thread"));
  try {
    for (const GpuSummary& card : gpu.list()) {
      const std::string capability = fmt::format("{}.{}", card.major, card.minor);
      text += fmt::format("  cuda  GPU {}: {}, {} MiB, compute capability {}\n",
                          json["gpus"].size(), card.name, card.bytes >> 20, capability);
      json["gpus"].push_back(
          {{"name", card.name}, {"bytes", card.bytes}, {"capability", capability}});
    }
    json["backends"].push_back("cuda");
  } catch (const BackendUnavailable& error) {
    text += fmt::format("  cuda  not available: {}\n", error.what());
  }
  text += "formats\n";
  for (const FormatSummary& format : list_formats()) {
    text += fmt::format("  {:<16}{:<13}{}\n", format.name, format.writable ? "read, write" : "read",
                        fmt::join(format.extensions, " "));
    json["formats"].push_back(
        {{"name", format.name}, {"extensions", format.extensions}, {"writable", format.writable}});
  }
  fmt::print("{}", as_json ? to_text(json, 2) + "\n" : text);
}

ExitStatus print_images(const InfoOptions& options) {
  const FoundInputs found = find_inputs(options.inputs, {options.recursive, options.read});
  for (const std::string& warning : found.warnings) log_warning(warning);
  bool failed = !found.failures.empty();
  for (const auto& [path, error] : found.failures) log_error(FileError(path, error).what());
  Json list = Json::array();
  for (const FoundInput& file : found.files) {
    std::string text;
    try {
      blaming(file.path, [&] {
        const auto reader = open_input(
            file.path, file.slices, options.read,
            [&](const std::string& warning) { log_warning(file.path + ": " + warning); });
        const Statistics statistics = measure(*reader, options.machine.host_bytes());
        if (options.json) {
          list.push_back(describe_as_json(file.path, reader->info(), statistics));
        } else {
          text = describe_as_text(file.path, reader->info(), statistics);
        }
      });
    } catch (const FileError& error) {
      log_error(error.what());
      failed = true;
    }
    fmt::print("{}", text);  // If this fails, the input is not to blame.
  }
  if (options.json) fmt::print("{}\n", to_text(list, 2));
  return failed ? ExitStatus::failed : ExitStatus::done;
}

}  // namespace

Action define_info(Options& options) {
  auto info = std::make_shared<InfoOptions>();
  options.positionals("INPUT", info->inputs, "Files or folders; with none, describes this machine");
  options.flag("--json", info->json, "Print JSON");
  options.flag("-r,--recursive", info->recursive, "Descend into subfolders");
  add_memory_option(options, info->machine.memory);
  add_verbosity_options(options);
  add_read_options(options, info->read);
  return [info](const Invocation& invocation) {
    if (!info->inputs.empty()) return print_images(*info);
    print_machine(invocation.gpu, info->json);
    return ExitStatus::done;
  };
}

}  // namespace gpuimg
