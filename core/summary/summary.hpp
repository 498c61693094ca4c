#pragma once

#include <array>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "core/image/extent.hpp"

namespace gpuimg {

inline constexpr int summary_schema = 1;  // The newest that is read, and the one that is written.

inline constexpr std::array stage_names{"read", "upload", "compute", "download", "write"};
using StageSeconds = std::array<double, stage_names.size()>;

inline double total_of(const StageSeconds& seconds) {
  return std::accumulate(seconds.begin(), seconds.end(), 0.0);
}

enum class Outcome { ok, failed, up_to_date, undone };

// What biascorrect says of a scan.
struct ScanFigures {
  double field_span = 1, evenness_gain = 0;
  std::string warning;
};

struct ReportedItem {
  std::string input;
  Outcome outcome = Outcome::ok;
  std::string cause;  // The error, or why it was skipped.
  StageSeconds seconds{};
  std::optional<ScanFigures> scan;
  bool is_part = false;  // One shard's blocks of it.
  std::size_t run = 0;   // Index into the runs.
  std::string json;      // As it was read, if asked for. Text takes a tenth of a tree's memory.
};

// What one report says of its run.
struct ReportedRun {
  std::string name;
  std::string job;         // Subcommand and -o: runs of one job share their inputs and shards.
  std::string parameters;  // Those that shape the outputs, as JSON.
  std::string backend, stopped, list_digest;
  std::optional<std::array<Index, 2>> shard;  // I of N.
  Index workers = 1;
  bool has_parts = false;
  double wall_s = 0, start_s = 0;
  std::string json;  // All but the items.
};

// One report, or several after merging.
struct Summary {
  std::vector<ReportedRun> runs;
  std::vector<ReportedItem> items;
  std::vector<std::string> unreadable;  // "file: cause; remedy"
};

}  // namespace gpuimg
