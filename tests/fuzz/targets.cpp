// libFuzzer targets for the project's own parsers; scripts/fuzz runs them.
//
// An input is one or more files, each below a line such as "==> a.nhdr <==", so that a header can
// have its data beside it. The first file is opened. It may be read or refused with an Error; any
// other exception would reach the user without a cause or a remedy, and counts as a fault.

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "cli/command_line.hpp"
#include "cli/kernel_source.hpp"
#include "core/backend/jpeg_check.hpp"
#include "core/batch/journal.hpp"
#include "core/batch/picture_pairs.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "core/io/bias_model_file.hpp"
#include "core/io/box_io.hpp"
#include "core/io/features/feature_files.hpp"
#include "core/io/files/text_file.hpp"
#include "core/io/tables/point_table_read.hpp"
#include "core/ops/convolve/kernel_text.hpp"
#include "core/summary/merge.hpp"
#include "core/summary/merged_json.hpp"
#include "core/summary/page.hpp"

namespace gpuimg::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr Index memory = Index{64} << 20;

void ignore_warning(const std::string& /*warning*/) {}

void image(const fs::path& path) {
  partners_of(path);
  const auto reader = open_reader(path, {}, ignore_warning);
  MemoryPool pool(memory);
  int slabs = 0;
  for_each_slab(reader->info(), memory, 1, [&](const Box& slab) {
    if (++slabs > 8) throw Error("enough of it was read");
    read_box(*reader, slab, pool);
  });
}

// Also the check of the coded data that comes before a GPU decodes it.
void photo(const fs::path& path) {
  const auto reader = open_reader(path, {}, ignore_warning);
  if (const CodedJpeg* coded = reader->coded_jpeg()) {
    const auto cpu = make_cpu_backend({.host_bytes = memory});
    JpegCheck(*cpu, [](const HuffmanWalk& walk, Index pieces) {
      for (Index piece = 0; piece < pieces; ++piece) walk(piece);
    }).sound_part(*coded);
  }
  image(path);
}

// The files are those of a store.
void store(const fs::path& path) { image(path.parent_path()); }

void kernel_file(const fs::path& path) {
  load_kernel(path, ignore_warning).make({{.extent = {2, 2}}}).taps();
}

// The file holds what would follow --kernel.
void kernel_argument(const fs::path& path) {
  const std::string text = read_plain_text(path);
  if (!named_kernel(text)) parse_inline_kernel(text);
}

// The file is named after the subcommand.
void config(const fs::path& path) { check_arguments({path.stem(), "--config", path}); }

void points(const fs::path& path) {
  holds_point_table(path);
  read_point_table(path, ignore_warning);
}

void features(const fs::path& path) {
  holds_features(path);
  read_features(path);
}

void pair_list(const fs::path& path) {
  parse_pair_list(read_plain_text(path), {{"a.jpg.txt", "a.jpg"}, {"b/c,d.png.txt", "b/c,d.png"}});
}

void bias_model(const fs::path& path) { bias_model_text(read_bias_model(path)); }

void report(const fs::path& path) {
  const Summary summary = merge_reports({.paths = {path}}, true);
  if (summary.runs.empty()) return;
  const Findings findings = examine(summary);
  summary_page(summary, findings);
  merged_json(summary, findings);
}

// The file is an output, with the journal beside it.
void journal(const fs::path& path) {
  Journal journal;
  journal.own_files(path);
  journal.up_to_date({.output = path}, 0);
}

struct Parser {
  std::string_view target;
  std::vector<std::string_view> endings;  // Of the first file's name.
  void (*read)(const fs::path&);
};

const std::vector<Parser> parsers{
    {"headers", {".nrrd", ".nhdr", ".mha", ".mhd", ".vol"}, image},
    {"arrays",
     {".nii", ".nii.gz", ".hdr", ".mgh", ".mgz", ".mrc", ".npy", ".pnm", ".pbm", ".pfm"},
     image},
    {"tiff", {".tif"}, image},
    {"jpeg", {".jpg"}, photo},
    {"zarr", {"zarr.json", ".zarray", ".zattrs"}, store},
    {"kernels", {".txt"}, kernel_file},
    {"kernels", {".argument"}, kernel_argument},
    {"config", {".ini"}, config},
    {"tables", {"points.csv", "points.tsv", "points.txt"}, points},
    {"tables", {"features.csv", "features.txt", ".key", ".npz"}, features},
    {"tables", {"pairs.txt"}, pair_list},
    {"records", {"model.json"}, bias_model},
    {"records", {"report.json"}, report},
    {"records", {"output.csv"}, journal},
};

std::string_view chosen_target;

class WorkFolder {
 public:
  WorkFolder() {
    std::string name = fs::temp_directory_path() / "gpuimg-fuzz-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    path_ = name;
  }
  ~WorkFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  // Replaces the folder's files with those of `input`. Returns the first, or an empty path.
  fs::path unpack(std::string_view input) const {
    for (const auto& entry : fs::directory_iterator(path_)) fs::remove_all(entry);
    constexpr std::string_view before = "==> ", after = " <==\n";
    // No slash, so nothing is written outside the folder. "0+" at the start stands for a level's
    // folder.
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789._-+";
    fs::path first;
    while (input.starts_with(before)) {
      input.remove_prefix(before.size());
      const std::string_view name = input.substr(0, input.substr(0, 64).find_first_not_of(letters));
      input.remove_prefix(name.size());
      if (name.size() < 3 || !input.starts_with(after)) break;
      input.remove_prefix(after.size());
      const std::string_view bytes = input.substr(0, input.find(before));
      input.remove_prefix(bytes.size());
      const bool is_in_level = name.starts_with("0+");
      if (is_in_level) fs::create_directory(path_ / "0");
      std::ofstream(is_in_level ? path_ / "0" / name.substr(2) : path_ / name, std::ios::binary)
          << bytes;
      if (first.empty()) first = path_ / name;
    }
    return first;
  }

 private:
  fs::path path_;
};

void run(std::string_view input) {
  static const WorkFolder folder;
  const std::string path = folder.unpack(input);
  for (const auto& [target, endings, read] : parsers) {
    const auto ends_path = [&](std::string_view ending) { return path.ends_with(ending); };
    if (target != chosen_target || std::ranges::none_of(endings, ends_path)) continue;
    try {
      read(path);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
    }
  }
}

// Without --target=NAME, lists the names and ends the program.
void choose_target(std::span<char*> arguments) {
  std::set<std::string_view> names;
  for (const Parser& parser : parsers) names.insert(parser.target);
  for (const std::string_view name : names) {
    if (std::ranges::count(arguments, fmt::format("--target={}", name)) > 0) chosen_target = name;
  }
  if (!chosen_target.empty()) return;
  for (const std::string_view name : names) fmt::print("{}\n", name);
  std::exit(arguments.size() == 1 ? 0 : 2);
}

}  // namespace
}  // namespace gpuimg::fuzz

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer's names.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  gpuimg::fuzz::choose_target({*argv, static_cast<std::size_t>(*argc)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  gpuimg::fuzz::run({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
