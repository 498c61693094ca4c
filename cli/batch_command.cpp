#include "cli/batch_command.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>
#include <string>

#include "cli/batch_messages.hpp"
#include "cli/input_list.hpp"
#include "cli/shared_options.hpp"
#include "core/base/text.hpp"

namespace gpuimg {
namespace {

constexpr std::array<std::string_view, 3> backend_names{"auto", "cuda", "cpu"};
constexpr std::array<std::string_view, 2> codec_names{"auto", "cpu"};
constexpr std::array<std::string_view, 2> point_style_names{"plain", "napari"};

struct ProductHelp {
  std::string_view file, format;
};
constexpr std::array<ProductHelp, 3> product_help{
    {{"A file", "the input's"},
     {"A .csv table, - to print it, an image file", "csv"},
     {"A .txt (COLMAP), .key, .npz or .csv file", "txt, as a.jpg.txt"}}};

std::vector<int> parse_devices(const std::string& text) {
  std::vector<int> devices;
  if (to_lower(trim(text)) == "all") return devices;
  for (const auto field : split(text, ",")) {
    const int device = parse_number<int>(trim(field)).value_or(-1);
    if (device < 0 || devices.size() == 64) throw UsageError("give all, or numbers such as 0,1");
    devices.push_back(device);
  }
  return devices;
}

Shard parse_shard(const std::string& text) {
  const auto fields = split(text, "/");
  const auto number = [&](int i) { return parse_number<Index>(trim(fields[i])).value_or(-1); };
  if (fields.size() != 2 || number(0) < 0 || number(0) >= number(1)) {
    throw UsageError("give I/N with I counted from 0, such as 0/4 to 3/4");
  }
  return {number(0), number(1)};
}

// As in --radius 6 6 4, which would run with a radius of 6 before it missed two files.
void refuse_spaced_lists(const std::vector<std::string>& words,
                         const std::vector<std::string>& inputs) {
  for (std::size_t i = 2; i < words.size(); ++i) {
    std::error_code ignored;
    if (words[i - 2].starts_with("--") && parse_number<double>(words[i - 1]) &&
        parse_number<double>(words[i]) && std::ranges::count(inputs, words[i - 1]) == 0 &&
        !std::filesystem::exists(words[i], ignored)) {
      throw UsageError(
          fmt::format("{0} {1} {2}: there is no input {2}; write a list with commas, as {1},{2}",
                      words[i - 2], words[i - 1], words[i]));
    }
  }
}

// "A:B", where either may be left out.
Range parse_range(std::string_view text, const char* example) {
  const auto ends = split(text, ":");
  const auto end_at = [&](int i, Index otherwise) {
    return trim(ends[i]).empty() ? otherwise : parse_number<Index>(trim(ends[i])).value_or(-1);
  };
  if (ends.size() != 2 || end_at(0, 0) < 0 || end_at(1, 0) < 0)
    throw UsageError(fmt::format("give A:B, counted from 0 and without B, such as {}", example));
  const Range range{end_at(0, Crop::all.begin), end_at(1, Crop::all.end)};
  if (range.size() <= 0)
    throw UsageError(
        fmt::format("{} is empty, since B itself is left out; make B greater than A", trim(text)));
  return range;
}

void add_crop_options(Options& options, Crop& crop) {
  options.parsed(
      "--crop", "X,Y[,Z]",
      [&crop](const std::string& text) {
        const auto axes = split(text, ",");
        if (axes.size() != 2 && axes.size() != 3)
          throw UsageError("give a range for x, y and perhaps z, such as 100:612,:,10:");
        for (std::size_t axis = 0; axis < axes.size(); ++axis)
          crop.voxels.at(axis) = parse_range(axes[axis], "100:612,:,10:");
      },
      "See only this box of voxels; each axis is A:B, without B, and either may be left out "
      "(default: all)");
  options.parsed(
      "--frames", "A:B",
      [&crop](const std::string& text) { crop.frames = parse_range(text, "0:10"); },
      "See only these time points, without B (default: all)");
}

void add_scratch_option(Options& options, std::filesystem::path& scratch) {
  options.parsed(
      "--scratch", "DIR",
      [&scratch](const std::string& text) {
        if (std::error_code ignored; !std::filesystem::is_directory(text, ignored) ||
                                     access(text.c_str(), W_OK | X_OK) != 0) {
          throw UsageError("give a folder that exists and can be written to");
        }
        scratch = text;
      },
      "Where temporary data go (default: beside the output)");
}

void add_control_options(Options& options, BatchOptions& batch) {
  options.group("Batch");
  options.flag("--resume", batch.job.resumes,
               "Skip inputs whose outputs are whole and up to date, and finished blocks of a store "
               "or a table");
  add_shard_option(
      options, batch.shard,
      "Do part I of N, counted from 0; parts are balanced by size (default: all inputs)");
  options.flag("--split", batch.split,
               "Let --shard divide the blocks of each input, and not the list; the last to end "
               "writes the store or table");
  options.flag("--fail-fast", batch.fail_fast, "Stop at the first input that fails");
  options.flag("--dry-run", batch.dry_run, "List what would be done, and write nothing");
}

void add_batch_options(Options& options, BatchOptions& batch, bool has_operation,
                       bool requires_output) {
  JobOptions& job = batch.job;
  const ProductHelp& help = product_help.at(static_cast<int>(batch.product));
  options.group("Input and output");
  options.positionals("INPUT", batch.inputs, "Files or folders");
  options.text("--from-list", "FILE", batch.input_list, "More inputs, one a line; - is stdin");
  options.text("-o,--output", "PATH", batch.output,
               std::string(help.file) +
                   ", a folder (end it with /), or a pattern with {stem}, {base}, {name} or {dir}");
  if (requires_output) options.required();
  options.flag("-r,--recursive", batch.recursive, "Descend into subfolders");
  options.text("--format", "EXT", batch.format,
               fmt::format("Format in an output folder (default: {})", help.format));
  if (batch.product == Product::points) {
    options.choice("--points", job.point_style, point_style_names,
                   "The table's columns: x,y,z,score, or those that napari opens");
  }
  if (batch.product != Product::features) {
    options.choice("--type", job.type, pixel_type_names,
                   "Output type; rounds and clamps, never rescales (default: the input's; f32 for "
                   ".vol, biascorrect and signed results)");
    options.integer("--quality", job.write.quality, 1, 100, "JPEG quality, 1 to 100");
    options.flag("--compress", job.write.compress, "Deflate TIFF, NRRD and MetaImage outputs");
  }
  options.text("--preview", "FILE.png", batch.preview, "A picture of input and result");
  options.text("--report", "FILE", batch.report, "Timing report, .json or .csv");
  if (batch.product != Product::features) add_store_options(options, job.write);
  options.group("Reading");
  options.text("--channel", "N|NAME", job.channel,
               "Work on one channel, such as 1 or green (default: filters take each channel, and "
               "searches the luma of RGB)");
  add_crop_options(options, job.crop);
  add_read_options(options, job.read);
  add_control_options(options, batch);
  add_machine_options(options, batch.machine, has_operation ? &job.repeat : nullptr);
  add_scratch_option(options, job.write.scratch);
}

}  // namespace

void add_machine_options(Options& options, MachineOptions& machine, int* repeat) {
  options.group("Machine");
  options.choice("--backend", machine.backend, backend_names,
                 "auto takes the GPU unless there is none or the job is tiny");
  options
      .parsed(
          "--device", "0,1|all",
          [&machine](const std::string& text) { machine.devices = parse_devices(text); },
          "Which GPUs share the files")
      .show_default("0");
  options.choice("--codec", machine.codec, codec_names, "cpu keeps JPEG coding off the GPU");
  options.integer("--threads", machine.threads, 1, 4096, "CPU threads (default: every core)");
  add_memory_option(options, machine.memory);
  if (repeat != nullptr) {
    options.integer("--repeat", *repeat, 1, 10'000,
                    "Report the median of N warm runs (default: one run)");
    options.flag("--verify", machine.verify, "Run both back ends and compare times and results");
  }
  add_verbosity_options(options);
}

void add_shard_option(Options& options, std::optional<Shard>& shard, const std::string& help) {
  options.parsed(
      "--shard", "I/N", [&shard](const std::string& text) { shard = parse_shard(text); }, help);
}

Scope scope_of_group(std::string_view title) {
  if (title == "Reading" || title.starts_with("Raw input")) return Scope::reading;
  return title == "Input and output" || title.starts_with("OME-Zarr") || title == "Batch" ||
                 title == "Machine" || title == "General"
             ? Scope::chain
             : Scope::step;
}

BatchCommand::BatchCommand(std::vector<const Subcommand*> steps)
    : steps_(std::move(steps)), factories_(steps_.size()) {
  batch_.product = steps_.back()->as_step()->product;
  for (const Subcommand* step : steps_) batch_.job.chain.push_back({step->name});
}

void BatchCommand::declare(Index step, Options& options) {
  factories_[step] = steps_[step]->as_step()->define(options);
  options.group("Options");
  options.flag("--per-plane", batch_.job.chain[step].per_plane,
               "Treat each z plane as its own 2-D image");
  const bool has_operation = std::ranges::any_of(
      steps_, [](const Subcommand* other) { return other->as_step()->define != define_convert; });
  add_batch_options(options, batch_, has_operation, steps_.size() == 1);
}

ExitStatus BatchCommand::run(const Invocation& invocation) {
  JobOptions& job = batch_.job;
  batch_.command = invocation.arguments;
  if (batch_.split) job.split = batch_.shard;
  if (job.split && (job.repeat > 0 || batch_.machine.verify))
    throw UsageError(
        "--repeat and --verify need all blocks in one run; leave them out, or --split");
  if (job.split && job.split->count > 10'000)
    throw UsageError("--split takes at most 10,000 shards; give fewer");
  refuse_spaced_lists(batch_.command, batch_.inputs);
  if (batch_.output.empty())
    throw UsageError(job.label(std::ssize(steps_) - 1) +
                     "--output is required; give -o in one of the steps");
  if (!batch_.input_list.empty())
    std::ranges::move(read_input_list(batch_.input_list), std::back_inserter(batch_.inputs));
  if (batch_.inputs.empty())
    throw UsageError(job.label(0) +
                     "INPUT is required; name files or folders, or give --from-list");
  for (Index step = 0; step < std::ssize(steps_); ++step) {
    try {
      job.chain[step].operation = factories_[step]({batch_, step, job.chain[step].per_plane});
    } catch (const UsageError& error) {
      throw UsageError(job.label(step) + error.what());
    }
  }
  return run_with_messages(batch_.output, batch_.dry_run, [&](BatchObserver& observer) {
    return run_batch(batch_, invocation.gpu, observer);
  });
}

}  // namespace gpuimg
