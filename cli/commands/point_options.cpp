#include "cli/commands/point_options.hpp"

#include <fmt/core.h>

#include <memory>

#include "core/base/text.hpp"

namespace gpuimg {

std::function<void(const StepRequest&)> add_point_options(Options& options) {
  struct Given {
    std::string mask, labels, counts;
    bool measures = false;
  };
  auto given = std::make_shared<Given>();
  options.group("Regions and measurements");
  options.text(
      "--mask", "PATH", given->mask,
      "Search only where this is above 0: a file, a folder, or a pattern such as masks/{stem}.tif");
  options.flag("--measure", given->measures,
               "Add each channel's mean within the radius, and its background round that");
  options.text(
      "--labels", "PATH", given->labels,
      "Add this image's whole number at each point, as from an atlas; a file, folder or pattern");
  options.text("--counts", "FILE.csv", given->counts,
               "Count the points of the whole batch by input, frame and label");
  return [given](const StepRequest& step) {
    if (!given->counts.empty() && !is_table_format(given->counts))
      throw UsageError(fmt::format(
          "--counts {}: it is one table for all inputs; end its name in .csv", given->counts));
    step.reads(Side::mask, {given->mask});
    step.reads(Side::labels, {given->labels});
    step.batch.counts = given->counts;
    step.batch.job.measures = given->measures;
  };
}

std::optional<double> parse_threshold(const std::string& text) {
  const auto number = parse_number<double>(trim(text));
  if (!number && to_lower(trim(text)) != "auto")
    throw UsageError("give a number, such as 1.5, or auto");
  return number;
}

}  // namespace gpuimg
