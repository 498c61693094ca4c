#pragma once

#include "core/summary/summary.hpp"

namespace gpuimg {

struct ReportFiles {
  std::vector<std::string> paths;     // Each file once, the oldest first.
  std::vector<std::string> failures;  // For folders that give none.
};

// A folder stands for the .json files in it.
ReportFiles find_reports(const std::vector<std::string>& arguments);

// Each input of a job once, with its latest verdict.
Summary merge_reports(const ReportFiles& files, bool keep_item_json);

}  // namespace gpuimg
