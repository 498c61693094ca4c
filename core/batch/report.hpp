#pragma once

#include "core/batch/shard.hpp"

namespace gpuimg {

struct Report {
  std::vector<std::string> command;
  Facts parameters;
  std::vector<std::pair<std::string, Facts>> steps;  // Their subcommands and parameters.
  std::string backend;
  std::vector<std::string> devices;
  std::optional<Shard> shard;
  std::string list_digest;  // Of the list that was split.
  std::optional<Skip> stopped;
  double wall_s = 0, start_s = 0;
  Index workers = 1;       // The most files in work at once.
  Index memory_bytes = 0;  // The most that the back end held for images.
  std::vector<JobResult> items;

  struct Totals {
    Index ok = 0, failed = 0, skipped = 0;
  };
  Totals totals() const;
};

void require_report_format(const std::filesystem::path& path);  // Throws UsageError.
void write_report(const Report& report, const std::filesystem::path& path);

std::string_view version();

}  // namespace gpuimg
