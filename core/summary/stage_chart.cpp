#include "core/summary/stage_chart.hpp"

#include <algorithm>

#include "core/summary/markup.hpp"

namespace gpuimg {
namespace {

// Okabe and Ito's colours, which colour-blind readers can tell apart.
constexpr std::array<const char*, stage_names.size()> colours{"#0072b2", "#56b4e9", "#009e73",
                                                              "#e69f00", "#d55e00"};
constexpr double left = 220, longest_bar = 540;
constexpr std::size_t row_height = 24;

std::string label(double x, std::size_t row, std::string_view anchor, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{}' text-anchor='{}'>{}</text>\n", x,
                     row * row_height + 16, anchor, escaped(text));
}

std::string bar(double x, double width, std::size_t row, std::size_t stage, double seconds) {
  return fmt::format(
      "<rect x='{:.1f}' y='{}' width='{:.1f}' height='18' fill='{}'><title>{} {:.3f} s</title>"
      "</rect>\n",
      x, row * row_height + 3, width, colours.at(stage), stage_names.at(stage), seconds);
}

std::string svg(std::size_t rows, std::string_view title, std::string_view body) {
  return fmt::format(
      "<svg viewBox='0 0 900 {0}' width='900' height='{0}' font-size='13' role='img' "
      "aria-label='{1}'>\n{2}</svg>\n",
      rows * row_height, title, body);
}

// The end of a path is what tells reports apart.
std::string tail_of(const std::string& name) {
  constexpr std::size_t room = 26;
  if (name.size() <= room) return name;
  std::size_t cut = name.size() - room;
  while (cut < name.size() && (name[cut] & 0xc0) == 0x80) ++cut;  // Inside a UTF-8 character.
  return "…" + name.substr(cut);
}

}  // namespace

std::string stage_chart(const StageSeconds& seconds) {
  std::string body;
  for (std::size_t stage = 0; stage < seconds.size(); ++stage) {
    const double width = longest_bar * seconds[stage] / std::ranges::max(seconds);
    body += label(left - 8, stage, "end", stage_names[stage]);
    body += bar(left, width, stage, stage, seconds[stage]);
    body += label(
        left + width + 8, stage, "start",
        fmt::format("{:.3f} s, {:.1f}%", seconds[stage], 100 * seconds[stage] / total_of(seconds)));
  }
  return svg(seconds.size(), "Time per stage", body);
}

std::string run_chart(const Summary& summary, const Findings& findings) {
  double longest = 0;
  for (const Tally& run : findings.runs) longest = std::max(longest, total_of(run.seconds));
  std::string body;
  for (std::size_t row = 0; row < findings.runs.size(); ++row) {
    const StageSeconds& seconds = findings.runs[row].seconds;
    body += label(left - 8, row, "end", tail_of(summary.runs[row].name));
    double x = left;
    for (std::size_t stage = 0; stage < seconds.size(); ++stage) {
      const double width = longest_bar * seconds[stage] / longest;
      if (width > 0) body += bar(x, width, row, stage, seconds[stage]);
      x += width;
    }
    body += label(x + 8, row, "start", fmt::format("{:.3f} s", total_of(seconds)));
  }
  return svg(findings.runs.size(), "Time per stage in each report", body);
}

}  // namespace gpuimg
