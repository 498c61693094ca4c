#include "core/summary/page.hpp"

#include <algorithm>

#include "core/summary/markup.hpp"
#include "core/summary/stage_chart.hpp"

namespace gpuimg {
namespace {

constexpr std::size_t most_rows = 1000, slowest_rows = 10;

constexpr const char* page_start = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>gpuimg report</title>
<style>
body { font: 15px/1.45 sans-serif; color: #222; background: #fff; max-width: 900px;
       margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.15em; margin: 1.8em 0 .5em }
svg { max-width: 100%; height: auto }
table { border-collapse: collapse; width: 100%; font-size: 13px }
th, td { text-align: left; vertical-align: top; padding: 4px 8px; border-bottom: 1px solid #ddd }
td { overflow-wrap: anywhere }
.number { text-align: right; white-space: nowrap }
.bad { color: #b00020; font-weight: bold }
</style></head><body>
<h1>gpuimg report</h1>
)";

using Cells = std::vector<std::string>;

// The cells after the first `texts` are numbers.
std::string row(std::string_view tag, const Cells& cells, std::size_t texts) {
  std::string html = "<tr>";
  for (std::size_t i = 0; i < cells.size(); ++i) {
    html +=
        fmt::format("<{0}{1}>{2}</{0}>", tag, i < texts ? "" : " class=number", escaped(cells[i]));
  }
  return html + "</tr>\n";
}

std::string table(std::string_view title, const Cells& heads, std::size_t texts,
                  const std::vector<Cells>& rows) {
  if (rows.empty()) return "";
  std::string html = fmt::format("<h2>{}</h2>\n<table>\n{}", title, row("th", heads, texts));
  for (const Cells& cells : rows) html += row("td", cells, texts);
  return html + "</table>\n";
}

std::string paragraph(std::string_view text, bool is_bad = false) {
  return text.empty() ? ""
                      : fmt::format("<p{}>{}</p>\n", is_bad ? " class=bad" : "", escaped(text));
}

std::string causes(const Summary& summary, Outcome outcome, std::string_view title) {
  std::vector<Cells> rows;
  std::size_t count = 0;
  for (const ReportedItem& item : summary.items) {
    if (item.outcome != outcome || ++count > most_rows) continue;
    rows.push_back({item.input, cause_of(item), summary.runs[item.run].name});
  }
  std::string html = table(title, {"input", "cause", "report"}, 3, rows);
  if (count <= most_rows) return html;
  return html +
         paragraph(fmt::format("And {} more, which gpuimg report prints.", count - most_rows));
}

std::string slowest(const Summary& summary) {
  std::vector<std::pair<double, std::size_t>> ranks;  // Negated time, so ties keep their order.
  for (std::size_t i = 0; i < summary.items.size(); ++i) {
    const double seconds = total_of(summary.items[i].seconds);
    if (seconds > 0) ranks.emplace_back(-seconds, i);
  }
  std::ranges::sort(ranks);
  ranks.resize(std::min(ranks.size(), slowest_rows));
  std::vector<Cells> rows;
  for (const auto& [negated, index] : ranks) {
    const ReportedItem& item = summary.items[index];
    Cells& cells = rows.emplace_back(Cells{item.input, fmt::format("{:.1f}", -1000 * negated)});
    for (const double seconds : item.seconds)
      cells.push_back(fmt::format("{:.1f}", 1000 * seconds));
  }
  Cells heads{"input", "total"};
  heads.insert(heads.end(), stage_names.begin(), stage_names.end());
  return table("Slowest inputs (ms)", heads, 1, rows);
}

std::string runs(const Summary& summary, const Findings& findings) {
  std::vector<Cells> rows;
  for (std::size_t i = 0; i < summary.runs.size(); ++i) {
    const ReportedRun& run = summary.runs[i];
    const Tally& tally = findings.runs[i];
    rows.push_back({run.name, run.job, run.backend, run.stopped,
                    run.shard ? fmt::format("{}/{}", (*run.shard)[0], (*run.shard)[1]) : "",
                    std::to_string(tally.ok), std::to_string(tally.failed),
                    std::to_string(tally.up_to_date), std::to_string(tally.undone),
                    fmt::format("{:.2f}", run.wall_s)});
  }
  return table("Reports, oldest first",
               {"report", "job", "back end", "stopped", "shard", "ok", "failed", "up to date",
                "undone", "wall s"},
               4, rows);
}

}  // namespace

std::string summary_page(const Summary& summary, const Findings& findings) {
  std::string html = page_start;
  html += paragraph(findings.totals(), findings.all.failed + findings.all.undone > 0);
  for (const std::string& line : findings.shard_faults) html += paragraph(line, true);
  for (const std::string& line : summary.unreadable) html += paragraph(line, true);
  html += paragraph(findings.speed()) + paragraph(findings.limit);
  if (total_of(findings.all.seconds) > 0) {
    html += "<h2>Time per stage</h2>\n" + stage_chart(findings.all.seconds);
    if (summary.runs.size() > 1)
      html += "<h2>Time per report</h2>\n" + run_chart(summary, findings);
  }
  html += causes(summary, Outcome::failed, "Failed");
  html += causes(summary, Outcome::undone, "Left undone");
  std::vector<Cells> odd;
  for (const auto& [input, cause] : findings.odd_scans) odd.push_back({input, cause});
  odd.resize(std::min<std::size_t>(odd.size(), most_rows));
  html += table("Scans that need a look", {"input", "why"}, 2, odd);
  return html + slowest(summary) + runs(summary, findings) + "</body></html>\n";
}

}  // namespace gpuimg
