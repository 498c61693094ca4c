#include "core/summary/read_report.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>

#include "core/base/json.hpp"
#include "core/io/files/file.hpp"

namespace gpuimg {
namespace {

constexpr int deepest = 16;       // A report has 5 levels.
constexpr double largest = 1e15;  // Keeps sums finite.

// Others are dropped as they are parsed, so that a large file of another kind builds no tree.
constexpr std::array<std::string_view, 17> head_keys{
    "schema",  "version",      "command", "parameters", "backend",    "devices",
    "wall_s",  "memory_bytes", "totals",  "stopped",    "shard",      "workers",
    "start_s", "items",        "reports", "unreadable", "list_digest"};

Error no_report() {
  return Error{"it is not a gpuimg report; name a file that --report FILE.json wrote"};
}

Error damaged(std::string_view cause) {
  return Error{fmt::format("{}; copy the report again, or run its job again", cause)};
}

Error bad_key(std::string_view key) {
  return damaged(fmt::format("\"{}\" has no valid value", key));
}

const Json& field(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::string text_at(const Json& object, const char* key) {
  const Json& value = field(object, key);
  if (!value.is_null() && !value.is_string()) throw bad_key(key);
  return value.is_null() ? "" : value.get<std::string>();
}

double number_at(const Json& object, const char* key) {
  const Json& value = field(object, key);
  if (value.is_null()) return 0;
  const double number = value.is_number() ? value.get<double>() : -1;
  if (number < 0 || number > largest) throw bad_key(key);
  return number;
}

std::vector<std::string> texts_at(const Json& object, const char* key) {
  const Json& list = field(object, key);
  if (list.is_null()) return {};
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), std::mem_fn(&Json::is_string))) {
    throw bad_key(key);
  }
  return list.get<std::vector<std::string>>();
}

// "convolve -o out", however -o and its folder were spelt.
std::string job_of(const std::vector<std::string>& command) {
  if (command.empty()) return "";
  std::string output;
  for (std::size_t i = 1; i < command.size() && command[i] != "--"; ++i) {
    const std::string& word = command[i];
    const auto letter = word.find_first_not_of("qrv", 1);  // Short flags may lead, as in -ro.
    const bool is_short = word.starts_with('-') && letter < word.size() && word[letter] == 'o';
    if (!is_short && word != "--output" && !word.starts_with("--output=")) continue;
    output = word.substr(is_short ? letter + 1 : std::min(word.size(), sizeof "--output"));
    if (output.empty() && i + 1 < command.size()) output = command[++i];
  }
  output = std::filesystem::path(output).lexically_normal();
  if (output.size() > 1 && output.ends_with('/')) output.pop_back();
  return output.empty() ? command.front() : command.front() + " -o " + output;
}

std::string parameters_in(const Json& head) {
  Json parameters = field(head, "parameters");
  if (parameters.is_object()) parameters.erase("repeat");
  return to_text(parameters, -1);
}

ReportedRun to_run(Json head, std::string name) {
  if (!head.is_object()) throw bad_key("reports");
  ReportedRun run{.name = std::move(name),
                  .job = job_of(texts_at(head, "command")),
                  .parameters = parameters_in(head),
                  .backend = text_at(head, "backend"),
                  .stopped = text_at(head, "stopped"),
                  .list_digest = text_at(head, "list_digest"),
                  .workers = std::max<Index>(1, static_cast<Index>(number_at(head, "workers"))),
                  .wall_s = number_at(head, "wall_s"),
                  .start_s = number_at(head, "start_s")};
  if (const Json& shard = field(head, "shard"); !shard.is_null()) {
    const bool is_pair = shard.is_array() && shard.size() == 2 && shard[0].is_number_unsigned() &&
                         shard[1].is_number_unsigned();
    if (!is_pair || shard[0] >= shard[1] || shard[1] > largest) throw bad_key("shard");
    run.shard = {shard[0].get<Index>(), shard[1].get<Index>()};
  }
  head.erase("items");
  head["name"] = run.name;
  run.json = to_text(head, -1);
  return run;
}

std::optional<ScanFigures> scan_figures(const Json& item) {
  for (const Json& step : field(item, "steps")) {
    const Json& results = field(step, "results");
    const Json& gain = field(results, "evenness_gain");
    if (!gain.is_number() || !(number_at(results, "field_low") > 1 / largest) ||
        number_at(results, "field_high") == 0)
      continue;
    const std::vector<std::string> warnings = texts_at(item, "warnings");
    return {{number_at(results, "field_high") / number_at(results, "field_low"),
             std::clamp(gain.get<double>(), -largest, 1.0),
             fmt::format("{}", fmt::join(warnings, ". "))}};
  }
  return std::nullopt;
}

ReportedItem to_item(Json& json, bool keep_json) {
  ReportedItem item{.input = text_at(json, "input"),
                    .run = static_cast<std::size_t>(number_at(json, "report"))};
  if (item.input.empty()) throw bad_key("input");
  if (const std::string status = text_at(json, "status"); status == "failed") {
    item.outcome = Outcome::failed;
    item.cause = text_at(json, "error");
  } else if (status == "skipped") {
    item.cause = text_at(json, "reason");
    item.outcome = item.cause == "up to date" ? Outcome::up_to_date : Outcome::undone;
  } else if (status != "ok") {
    throw bad_key("status");
  }
  if (const Json& missing = field(field(json, "results"), "missing_shards");
      missing.is_array() && item.outcome == Outcome::ok) {
    std::vector<double> shards;
    for (const Json& shard : missing)
      shards.push_back(shard.is_number() ? shard.get<double>() : throw bad_key("missing_shards"));
    item.outcome = Outcome::undone;
    item.is_part = true;
    item.cause = shards.empty()
                     ? "no shard has reported its end; run the command again with --resume"
                     : fmt::format("the blocks of shard{} {} are missing",
                                   shards.size() == 1 ? "" : "s", fmt::join(shards, ", "));
  }
  if (item.outcome == Outcome::ok) item.scan = scan_figures(json);
  const Json& ms = field(json, "ms");
  if (!ms.is_null() && !ms.is_object()) throw bad_key("ms");
  for (std::size_t stage = 0; stage < stage_names.size(); ++stage) {
    item.seconds[stage] = number_at(ms, stage_names[stage]) / 1000;
  }
  json.erase("report");
  if (keep_json) item.json = to_text(json, -1);
  return item;
}

void refuse_other_files(const std::string& path) {
  constexpr std::string_view csv_header = "input,output,status";
  InputFile file(path);
  std::string start(std::min<Index>(file.size(), 64), '\0');
  file.read(0, reinterpret_cast<std::byte*>(start.data()), std::ssize(start));
  if (start.starts_with("\uFEFF")) start.erase(0, 3);
  if (start.starts_with(csv_header)) {
    throw Error("a CSV report lacks the command and the wall time; use --report FILE.json");
  }
  const auto first = start.find_first_not_of(" \t\r\n");
  if (first != std::string::npos && start[first] != '{') throw no_report();
}

// Hands over each item as soon as it is whole, and returns the rest.
Json parse_head(const std::string& path, const std::function<void(Json&)>& take_item) {
  using Event = Json::parse_event_t;
  bool in_items = false;
  const auto keep = [&](int depth, Event event, Json& parsed) {
    if (depth > deepest) throw no_report();
    if (depth == 1 && event == Event::key) {
      const auto& key = parsed.get_ref<const std::string&>();
      in_items = key == "items";
      return std::ranges::find(head_keys, key) != head_keys.end();
    }
    const bool whole =
        event == Event::object_end || event == Event::array_end || event == Event::value;
    if (!in_items || depth != 2 || !whole) return true;
    take_item(parsed);
    return false;
  };
  std::ifstream stream(path, std::ios::binary);
  try {
    return Json::parse(stream, keep);
  } catch (const Json::parse_error& error) {
    throw damaged(fmt::format("the JSON is cut short or damaged at byte {}", error.byte));
  } catch (const Json::out_of_range&) {
    throw damaged("a number is too large");
  }
}

void check_schema(const Json& head) {
  const Json& schema = field(head, "schema");
  if (!schema.is_number_unsigned() || schema == 0) throw no_report();
  if (schema > summary_schema) {
    throw Error(fmt::format("it has schema {}, and this gpuimg reads schema {}; use a newer gpuimg",
                            schema.dump(), summary_schema));
  }
  if (!field(head, "items").is_array()) throw no_report();
}

}  // namespace

Summary read_report(const std::string& path, bool keep_item_json) {
  refuse_other_files(path);
  Summary report;
  std::string fault;  // Held back, since another schema would explain it.
  const Json head = parse_head(path, [&](Json& item) {
    try {
      if (fault.empty()) report.items.push_back(to_item(item, keep_item_json));
    } catch (const Error& error) {
      fault = fmt::format("item {}: {}", report.items.size(), error.what());
    }
  });
  check_schema(head);
  if (!fault.empty()) throw Error(fault);

  if (const Json& runs = field(head, "reports"); runs.is_array()) {
    for (const Json& run : runs) report.runs.push_back(to_run(run, text_at(run, "name")));
    report.unreadable = texts_at(head, "unreadable");
  } else {
    report.runs.push_back(to_run(head, path));
  }
  for (ReportedItem& item : report.items) {
    if (item.run >= report.runs.size()) throw bad_key("report");
    report.runs[item.run].has_parts |= item.is_part;
    if (item.outcome != Outcome::undone || !item.cause.empty()) continue;
    // With no reason given, only a run that stopped has left anything undone.
    item.cause = report.runs[item.run].stopped;
    if (item.cause.empty()) item.outcome = Outcome::up_to_date;
  }
  return report;
}

}  // namespace gpuimg
