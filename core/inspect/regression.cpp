#include "core/inspect/regression.hpp"

#include <fmt/core.h>

#include <map>

#include "core/inspect/compare_points.hpp"
#include "core/inspect/find_tables.hpp"
#include "core/inspect/junit.hpp"
#include "core/io/point_table_read.hpp"
#include "core/pipeline/blame.hpp"
#include "core/pipeline/find_inputs.hpp"
#include "core/pipeline/output_guard.hpp"
#include "core/stopwatch.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

struct Pair {
  InputFile a, b;  // One path is empty where only the other folder has the file.
  std::string diff;

  bool is_of_tables() const { return is_readable_table_format(a.path); }
};

struct Pairing {
  std::map<std::string, Pair> pairs;  // By name.
  std::vector<Case> failures;
};

FoundInputs find_comparable(const std::string& folder, const std::string& diff) {
  FoundInputs found = find_inputs({folder}, {.recursive = true}, {diff});
  const std::vector<InputFile> tables = find_tables(folder);
  if (tables.empty()) return found;
  // The folder could be listed, so its own failure is only that it holds no image.
  std::erase_if(found.failures, [&](const auto& failure) { return failure.path == folder; });
  found.files.insert(found.files.end(), tables.begin(), tables.end());
  found.passed_over -= std::ssize(tables);
  return found;
}

Pair pair_files(const RegressionOptions& options) {
  Pair pair{{options.a}, {options.b}};
  if (pair.is_of_tables() != is_readable_table_format(options.b)) {
    throw UsageError("a point table cannot be compared with an image; give two of a kind");
  }
  if (pair.is_of_tables() && !options.diff.empty()) {
    throw UsageError("--diff is for images; leave it out for point tables");
  }
  if (!pair.is_of_tables() && options.distance) {
    throw UsageError("--distance is for point tables; give two .csv files, or --atol for images");
  }
  return pair;
}

Pairing pair_folders(const RegressionOptions& options, const Warn& warn) {
  Pairing pairing;
  for (const auto side : {&Pair::a, &Pair::b}) {
    const std::string& folder = side == &Pair::a ? options.a : options.b;
    const FoundInputs found = find_comparable(folder, options.diff);
    for (const InputFile& file : found.files) {
      pairing.pairs[file.folder.value_or("") / fs::path(file.path).filename()].*side = file;
    }
    for (const auto& [path, error] : found.failures) {
      pairing.failures.push_back({path, Verdict::unreadable, FileError(path, error).what()});
    }
    if (found.passed_over > 0) {
      warn(fmt::format("{}: {} hidden or unknown files are not compared", folder,
                       found.passed_over));
    }
  }
  return pairing;
}

void place_outputs(const RegressionOptions& options, bool folders, Pairing& pairing) {
  OutputGuard guard;
  for (const auto& [name, pair] : pairing.pairs) {
    guard.add_input(pair.a.path);
    guard.add_input(pair.b.path);
  }
  if (!options.junit.empty()) guard.add_output(options.junit, "the JUnit report");
  if (options.diff.empty()) return;
  const PathPattern pattern(options.diff, ".png", folders);
  for (auto& [name, pair] : pairing.pairs) {
    if (pair.a.path.empty() || pair.b.path.empty() || pair.is_of_tables()) continue;
    // The whole name, since a folder may hold both a.tif and a.npy.
    pair.diff = pattern.path_for(
        pattern.is_folder() ? InputFile{pair.a.path + ".png", pair.a.folder} : pair.a);
    if (!is_writable_format(pair.diff)) {
      throw UsageError(fmt::format("--diff {}: unknown format; end it in .png or .tif", pair.diff));
    }
    guard.add_output(pair.diff, pair.a.path);
  }
}

Case judge(const std::string& name, const Pair& pair, const RegressionOptions& options,
           bool folders, const Warn& warn) {
  if (pair.b.path.empty()) return {name, Verdict::missing, "missing from " + options.b};
  if (pair.a.path.empty()) return {name, Verdict::extra, "extra in " + options.b};
  const Stopwatch watch;
  try {
    const auto [agree, summary] =
        pair.is_of_tables()
            ? compare_points(pair.a.path, pair.b.path, options.distance, options.compare.tolerance,
                             warn)
            : compare_images(pair.a.path, pair.b.path, options.compare, pair.diff, folders, warn);
    return {name, agree ? Verdict::agree : Verdict::differ, summary, watch.seconds()};
  } catch (const FileError& error) {
    return {name, Verdict::unreadable, error.what(), watch.seconds()};
  }
}

}  // namespace

std::vector<Case> run_regression(const RegressionOptions& options,
                                 const std::function<void(const Case&)>& finished,
                                 const Warn& warn) {
  options.compare.tolerance.validate();
  std::error_code missing;
  const bool stacks = options.compare.read.stack;
  const bool a_is_folder = !stacks && fs::is_directory(options.a, missing);
  const bool b_is_folder = !stacks && fs::is_directory(options.b, missing);
  const bool folders = a_is_folder && b_is_folder;
  Pairing pairing;
  if (folders) {
    pairing = pair_folders(options, warn);
  } else if (a_is_folder || b_is_folder) {
    const std::string& other = a_is_folder ? options.b : options.a;
    if (fs::exists(other, missing)) {
      throw UsageError(other + ": a file cannot be compared with a folder; give two of a kind");
    }
    pairing.failures.push_back(
        {other, Verdict::unreadable, other + ": no such folder; check the path"});
  } else {
    pairing.pairs[options.b] = pair_files(options);
  }
  place_outputs(options, folders, pairing);

  std::vector<Case> cases = std::move(pairing.failures);
  for (const Case& failure : cases) finished(failure);
  for (const auto& [name, pair] : pairing.pairs) {
    finished(cases.emplace_back(judge(name, pair, options, folders, warn)));
  }
  if (!options.junit.empty()) blaming(options.junit, [&] { write_junit(cases, options.junit); });
  return cases;
}

}  // namespace gpuimg
