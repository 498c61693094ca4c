#include "core/summary/merge.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/summary/read_report.hpp"

namespace gpuimg {
namespace fs = std::filesystem;
namespace {

std::vector<std::string> reports_in(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error, ignored;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = to_lower(entry->path().filename().string());
    if (name.ends_with(".json") && !name.starts_with('.') && !entry->is_directory(ignored)) {
      paths.push_back(entry->path());
    }
  }
  if (error) throw Error(fmt::format("cannot list: {}; check its permissions", error.message()));
  if (paths.empty()) throw Error("it holds no .json file; name the folder that --report wrote to");
  std::ranges::sort(paths);
  return paths;
}

bool replaces(const ReportedItem& later, const ReportedItem& earlier,
              const std::vector<ReportedRun>& runs) {
  if (runs[later.run].parameters != runs[earlier.run].parameters) return true;
  if (later.outcome == Outcome::undone) return earlier.outcome == Outcome::undone;
  return later.outcome != Outcome::up_to_date || earlier.outcome != Outcome::ok;
}

}  // namespace

ReportFiles find_reports(const std::vector<std::string>& arguments) {
  ReportFiles files;
  std::set<fs::path> seen;
  std::vector<std::pair<fs::file_time_type, std::string>> dated;
  std::error_code ignored;  // Reading the file will say what is wrong with it.
  for (const std::string& argument : arguments) {
    try {
      const bool is_folder = fs::is_directory(argument, ignored);
      for (const std::string& path : is_folder ? reports_in(argument) : std::vector{argument}) {
        const fs::path real = fs::canonical(path, ignored);
        if (!seen.insert(real.empty() ? fs::path(path) : real).second) continue;
        dated.emplace_back(fs::last_write_time(path, ignored), path);
      }
    } catch (const Error& error) {
      files.failures.push_back(fmt::format("{}: {}", argument, error.what()));
    }
  }
  std::ranges::stable_sort(dated, {}, [](const auto& file) { return file.first; });
  for (auto& file : dated) files.paths.push_back(std::move(file.second));
  return files;
}

Summary merge_reports(const ReportFiles& files, bool keep_item_json) {
  Summary merged{.unreadable = files.failures};
  // Where each item is, by job and then by input.
  std::unordered_map<std::string, std::unordered_map<std::string, std::size_t>> places;
  std::map<std::pair<std::string, decltype(ReportedRun::shard)>, std::size_t> latest;
  for (const std::string& path : files.paths) {
    Summary report;
    try {
      report = read_report(path, keep_item_json);
    } catch (const Error& error) {
      report.unreadable = {fmt::format("{}: {}", path, error.what())};
    }
    const std::size_t first_run = merged.runs.size();
    std::ranges::move(report.runs, std::back_inserter(merged.runs));
    for (ReportedItem& item : report.items) {
      item.run += first_run;
      latest[{merged.runs[item.run].job, merged.runs[item.run].shard}] = item.run;
      const auto [place, is_new] = places[merged.runs[item.run].job].try_emplace(
          fs::path(item.input).lexically_normal(), merged.items.size());
      if (is_new) {
        merged.items.push_back(std::move(item));
        continue;
      }
      ReportedItem& known = merged.items[place->second];
      // The shards of one input each have a part of its time.
      const bool are_parts = item.is_part || known.is_part;
      StageSeconds sum{};
      std::ranges::transform(item.seconds, known.seconds, sum.begin(), std::plus{});
      if (replaces(item, known, merged.runs)) known = std::move(item);
      if (are_parts) std::tie(known.seconds, known.is_part) = std::tuple(sum, true);
    }
    std::ranges::move(report.unreadable, std::back_inserter(merged.unreadable));
  }
  // A set lists a feature file only when it fails, so a later run that does not has read it.
  std::erase_if(merged.items, [&](const ReportedItem& item) {
    const ReportedRun& run = merged.runs[item.run];
    const std::size_t last = latest.at({run.job, run.shard});
    return run.job.starts_with("match ") && to_lower(run.job).ends_with(".txt") &&
           item.run != last && item.outcome == Outcome::failed && merged.runs[last].stopped.empty();
  });
  return merged;
}

}  // namespace gpuimg
