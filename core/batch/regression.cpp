#include "core/batch/regression.hpp"

#include <fmt/core.h>

#include <map>

#include "core/base/error.hpp"
#include "core/base/stopwatch.hpp"
#include "core/batch/find_inputs.hpp"
#include "core/batch/output_guard.hpp"
#include "core/compare/compare_features.hpp"
#include "core/compare/compare_points.hpp"
#include "core/compare/junit.hpp"
#include "core/io/features/feature_files.hpp"
#include "core/io/tables/point_table.hpp"
#include "core/io/tables/point_table_read.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

// Point tables and features share .csv and .txt.
bool is_image(const fs::path& path) {
  return !is_readable_table_format(path) && !is_feature_format(path);
}

bool is_features(const fs::path& path) {
  return is_readable_table_format(path) ? holds_features(path) : is_feature_format(path);
}

struct Pair {
  FoundInput a, b;  // One path is empty where only the other folder has the file.
  std::string diff;

  bool is_of_images() const { return is_image(a.path); }
};

struct Pairing {
  std::map<std::string, Pair> pairs;  // By name.
  std::vector<Case> failures;
};

FoundInputs find_comparable(const std::string& folder, const std::string& diff) {
  FoundInputs found = find_inputs({folder}, {.recursive = true}, {diff});
  const auto is_table = [&](const fs::path& path) {
    if (path.filename().string().starts_with('.') ||
        !((is_table_format(path) && holds_point_table(path)) || holds_features(path))) {
      return false;
    }
    found.files.push_back({path, path.lexically_relative(folder).parent_path().string()});
    return true;
  };
  // Then the folder could be listed, so its own failure is only that it holds no image.
  if (std::erase_if(found.passed_over, is_table) > 0) {
    std::erase_if(found.failures, [&](const auto& failure) { return failure.path == folder; });
  }
  return found;
}

Pair pair_files(const RegressionOptions& options) {
  Pair pair{{options.a}, {options.b}};
  if (pair.is_of_images() != is_image(options.b)) {
    throw UsageError("points or features cannot be compared with an image; give two of a kind");
  }
  if (!pair.is_of_images() && !options.diff.empty()) {
    throw UsageError("--diff is for images; leave it out for point tables and features");
  }
  if (pair.is_of_images() && options.distance) {
    throw UsageError("--distance is for point tables and features; give --atol for images");
  }
  return pair;
}

Pairing pair_folders(const RegressionOptions& options, const Warn& warn) {
  Pairing pairing;
  for (const auto side : {&Pair::a, &Pair::b}) {
    const std::string& folder = side == &Pair::a ? options.a : options.b;
    const FoundInputs found = find_comparable(folder, options.diff);
    for (const FoundInput& file : found.files) {
      pairing.pairs[file.folder.value_or("") / fs::path(file.path).filename()].*side = file;
    }
    for (const auto& [path, error] : found.failures) {
      pairing.failures.push_back({path, Verdict::unreadable, FileError(path, error).what()});
    }
    for (const std::string& warning : found.warnings) warn(warning);
    if (!found.passed_over.empty()) {
      warn(fmt::format("{}: {} hidden or unknown files are not compared", folder,
                       found.passed_over.size()));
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
    if (pair.a.path.empty() || pair.b.path.empty() || !pair.is_of_images()) continue;
    // The whole name, since a folder may hold both a.tif and a.npy.
    pair.diff = pattern.path_for(
        pattern.is_folder() ? FoundInput{pair.a.path + ".png", pair.a.folder} : pair.a);
    if (!is_writable_format(pair.diff)) {
      throw UsageError(fmt::format("--diff {}: unknown format; end it in .png or .tif", pair.diff));
    }
    guard.add_output(pair.diff, pair.a.path);
  }
}

Comparison compare_pair(const Pair& pair, const RegressionOptions& options, bool folders,
                        const Warn& warn) {
  const std::string &a = pair.a.path, &b = pair.b.path;
  if (pair.is_of_images()) return compare_images(a, b, options.compare, pair.diff, folders, warn);
  if (is_features(a) || is_features(b)) return compare_features(a, b, options.distance);
  return compare_points(a, b, options.distance, options.compare.tolerance, warn);
}

Case judge(const std::string& name, const Pair& pair, const RegressionOptions& options,
           bool folders, const Warn& warn) {
  if (pair.b.path.empty()) return {name, Verdict::missing, "missing from " + options.b};
  if (pair.a.path.empty()) return {name, Verdict::extra, "extra in " + options.b};
  const Stopwatch watch;
  try {
    const auto [agree, summary] = compare_pair(pair, options, folders, warn);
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
  const bool a_is_folder = !stacks && is_plain_folder(options.a);
  const bool b_is_folder = !stacks && is_plain_folder(options.b);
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
