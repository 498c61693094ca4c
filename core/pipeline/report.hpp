#pragma once

#include "core/pipeline/job.hpp"

namespace gpuimg {

struct Report {
  std::vector<std::string> command;
  Facts parameters;
  std::string backend;
  std::vector<std::string> devices;
  double wall_s = 0;
  Index memory_bytes = 0;  // The most that the back end held for images.
  std::vector<JobResult> items;

  Index failed() const;
};

void require_report_format(const std::filesystem::path& path);  // Throws UsageError.
void write_report(const Report& report, const std::filesystem::path& path);

std::string_view version();

}  // namespace gpuimg
