#include "core/batch/report.hpp"

#include <fmt/core.h>

#include <array>
#include <variant>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/io/tables/csv.hpp"

namespace gpuimg {
namespace {

constexpr int schema = 1;

const char* status_of(const JobResult& item) {
  return item.error ? "failed" : item.skipped ? "skipped" : "ok";
}

Json to_json(std::optional<Skip> skip) {
  constexpr std::array names{"up to date", "interrupted", "fail-fast"};
  return skip ? Json(names.at(static_cast<std::size_t>(*skip))) : Json();
}

Json to_json(const Facts& facts) {
  Json object = Json::object();
  for (const auto& fact : facts) {
    std::visit([&](const auto& value) { object[fact.first] = value; }, fact.second);
  }
  return object;
}

Json to_json(const JobResult& item, const Report& report) {
  Json steps = Json::array();
  for (std::size_t i = 0; i < item.steps.size(); ++i) {
    steps.push_back({{"subcommand", report.steps.at(i).first},
                     {"parameters", to_json(report.steps[i].second)},
                     {"compute_ms", item.steps[i].compute_ms},
                     {"results", to_json(item.steps[i].results)}});
  }
  Json results = to_json(item.results);
  if (const auto& check = item.verification) {
    results["verify"] = {{"agree", check->agrees()},
                         {"cpu_ms", check->cpu_ms},
                         {"cuda_ms", check->cuda_ms},
                         {"speedup", check->cpu_ms / check->cuda_ms},
                         {"max_difference", check->difference},
                         {"tolerance", check->tolerance}};
  }
  return {{"input", item.input},
          {"outputs", item.outputs},
          {"status", status_of(item)},
          {"error", item.error ? Json(*item.error) : Json()},
          {"reason", to_json(item.skipped)},
          {"warnings", item.warnings},
          {"shape", item.shape ? Json{item.shape->x, item.shape->y, item.shape->z} : Json()},
          {"ms",
           {{"read", item.ms.read},
            {"upload", item.ms.upload},
            {"compute", item.ms.compute},
            {"download", item.ms.download},
            {"write", item.ms.write}}},
          {"results", results},
          {"steps", steps}};
}

// In pieces, so that a long batch's report is never whole in memory.
void write_if_long(std::string& text, OutputFile& file) {
  if (text.size() > 1 << 16) file.append(std::exchange(text, ""));
}

// An item a line, so that grep finds a file.
void write_json(const Report& report, OutputFile& file) {
  const auto [ok, failed, skipped] = report.totals();
  const auto& shard = report.shard;
  const Json head{{"schema", schema},
                  {"version", version()},
                  {"command", report.command},
                  {"parameters", to_json(report.parameters)},
                  {"backend", report.backend},
                  {"devices", report.devices},
                  {"shard", shard ? Json{shard->index, shard->count} : Json()},
                  {"list_digest", shard ? Json(report.list_digest) : Json()},
                  {"stopped", to_json(report.stopped)},
                  {"workers", report.workers},
                  {"start_s", report.start_s},
                  {"wall_s", report.wall_s},
                  {"memory_bytes", report.memory_bytes},
                  {"totals", {{"ok", ok}, {"failed", failed}, {"skipped", skipped}}}};
  std::string text = "{\n";
  for (const auto& entry : head.items()) {
    text += fmt::format("  \"{}\": {},\n", entry.key(), to_text(entry.value(), -1));
  }
  text += "  \"items\": [";
  for (const JobResult& item : report.items) {
    text +=
        (&item == report.items.data() ? "\n    " : ",\n    ") + to_text(to_json(item, report), -1);
    write_if_long(text, file);
  }
  file.append(text + "\n  ]\n}\n");
}

void write_csv(const Report& report, OutputFile& file) {
  std::string text =
      "input,output,status,error,x,y,z,read_ms,upload_ms,compute_ms,download_ms,write_ms,backend,"
      "schema,count\n";
  for (const JobResult& item : report.items) {
    const auto& shape = item.shape;
    const auto count = item.count();
    text += fmt::format(
        "{},{},{},{},{},{:.4f},{:.4f},{:.4f},{:.4f},{:.4f},{},{},{}\n", csv_text_field(item.input),
        csv_text_field(item.outputs.empty() ? "" : item.outputs.front()), status_of(item),
        csv_text_field(item.error.value_or("")),
        shape ? fmt::format("{},{},{}", shape->x, shape->y, shape->z) : ",,", item.ms.read,
        item.ms.upload, item.ms.compute, item.ms.download, item.ms.write, report.backend, schema,
        count ? std::to_string(count->second) : "");
    write_if_long(text, file);
  }
  file.append(text);
}

std::string extension_of(const std::filesystem::path& path) {
  return to_lower(path.extension().string());
}

}  // namespace

Report::Totals Report::totals() const {
  Totals totals;
  for (const JobResult& item : items) {
    ++(item.error ? totals.failed : item.skipped ? totals.skipped : totals.ok);
  }
  return totals;
}

void require_report_format(const std::filesystem::path& path) {
  if (extension_of(path) == ".json" || extension_of(path) == ".csv") return;
  throw UsageError(
      fmt::format("--report {}: unknown format; end it in .json or .csv", path.string()));
}

void write_report(const Report& report, const std::filesystem::path& path) {
  StagedFiles files(path);
  OutputFile file(files.stage(path));
  (extension_of(path) == ".csv" ? write_csv : write_json)(report, file);
  file.close();
  files.commit();
}

std::string_view version() { return GPUIMG_VERSION; }

}  // namespace gpuimg
