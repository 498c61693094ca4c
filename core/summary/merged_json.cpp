#include "core/summary/merged_json.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/json.hpp"

namespace gpuimg {
namespace {

Json merged_head(const Summary& summary, const Findings& findings) {
  Json latest, devices = Json::array(), memory_bytes = 0, stopped;
  for (std::size_t i = 0; i < summary.runs.size(); ++i) {
    latest = Json::parse(summary.runs[i].json);
    for (const Json& device : latest["devices"]) {
      if (std::count(devices.begin(), devices.end(), device) == 0) devices.push_back(device);
    }
    if (const Json& bytes = latest["memory_bytes"]; bytes.is_number() && bytes > memory_bytes) {
      memory_bytes = bytes;
    }
    if (findings.runs[i].undone > 0) stopped = latest["stopped"];
  }
  const Tally& all = findings.all;
  return {{"schema", summary_schema},
          {"version", latest["version"]},
          {"command", latest["command"]},
          {"parameters", latest["parameters"]},
          {"backend", latest["backend"]},
          {"devices", devices},
          {"wall_s", findings.wall_s},
          {"start_s", findings.start_s},
          {"workers", findings.workers},
          {"memory_bytes", memory_bytes},
          {"shard", nullptr},
          {"list_digest", nullptr},
          {"stopped", stopped},
          {"totals",
           {{"ok", all.ok}, {"failed", all.failed}, {"skipped", all.up_to_date + all.undone}}},
          {"unreadable", summary.unreadable}};
}

}  // namespace

std::string merged_json(const Summary& summary, const Findings& findings) {
  std::string text = "{\n";
  const Json head = merged_head(summary, findings);
  for (const auto& entry : head.items()) {
    text += fmt::format("  \"{}\": {},\n", entry.key(), to_text(entry.value(), -1));
  }
  text += "  \"reports\": [";
  for (const ReportedRun& run : summary.runs) {
    text += (&run == summary.runs.data() ? "\n    " : ",\n    ") + run.json;
  }
  text += "\n  ],\n  \"items\": [";
  for (const ReportedItem& item : summary.items) {
    const std::string_view unclosed(item.json.data(), item.json.size() - 1);
    text += fmt::format("{}\n    {},\"report\":{}}}", &item == summary.items.data() ? "" : ",",
                        unclosed, item.run);
  }
  text += "\n  ]\n}\n";
  return text;
}

}  // namespace gpuimg
