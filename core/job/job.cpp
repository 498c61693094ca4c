#include "core/job/job.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace gpuimg {

std::vector<std::string> Job::all_outputs() const {
  std::vector<std::string> files{output};
  for (const auto& side : side_outputs) files.push_back(side.second);
  if (!preview.empty()) files.push_back(preview);
  return files;
}

std::optional<std::pair<std::string, Index>> JobResult::count() const {
  for (const auto& [name, value] : results) {
    if (name == "points" || name == "features" || name == "matches")
      return {{name, std::get<Index>(value)}};
  }
  return std::nullopt;
}

Facts ChainStep::parameters() const {
  Facts facts = operation ? operation->parameters() : Facts{};
  facts.emplace_back("per_plane", per_plane);
  return facts;
}

std::string step_label(Index number, Index steps, std::string_view name) {
  return steps > 1 ? fmt::format("step {} ({}): ", number + 1, name) : "";
}

std::string Crop::text_of(Range range) {
  return fmt::format("{}:{}", range.begin, range.end == all.end ? "" : std::to_string(range.end));
}

std::string Crop::text() const {
  return fmt::format("{},{},{}", text_of(voxels[0]), text_of(voxels[1]), text_of(voxels[2]));
}

bool JobOptions::only_converts() const {
  return std::ranges::all_of(chain, [](const ChainStep& step) { return !step.operation; });
}

}  // namespace gpuimg
