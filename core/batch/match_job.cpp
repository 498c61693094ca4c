#include "core/batch/match_job.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <iterator>
#include <optional>
#include <utility>

#include "core/batch/output_guard.hpp"
#include "core/batch/work_queue.hpp"
#include "core/io/box_io.hpp"
#include "core/io/features/feature_files.hpp"
#include "core/job/runner.hpp"
#include "core/ops/sift/sift.hpp"
#include "core/preview/feature_pictures.hpp"

namespace gpuimg {

namespace {

// One side of a match: a feature file, or a picture whose features `sift` finds at its defaults.
// Errors name the file.
class MatchInput {
 public:
  struct Estimate {
    Index features = 0;
    double extraction_ms = 0;  // On one core.
  };

  explicit MatchInput(std::string path) : path_(std::move(path)), picture_(picture_of(path_)) {}

  // Itself, or `a.jpg` beside `a.jpg.txt`; empty if there is none.
  const std::string& picture() const { return picture_; }

  // Zeros for an input that will fail.
  Estimate estimate(Backend& cpu) {
    constexpr Index pixels_per_feature = 300;
    try {
      if (!is_picture()) return {std::ssize(features(cpu, ignore_warning).keypoints)};
      return {open_reader(path_, {}, ignore_warning)->info().extent.voxels() / pixels_per_feature,
              estimate_cpu_ms({path_}, sift_, cpu)};
    } catch (const std::exception&) {
      return {};
    }
  }

  const Features& features(Backend& backend, const Warn& warn) {
    if (features_) return *features_;
    return features_.emplace(blaming(
        path_, [&] { return is_picture() ? extract(backend, warn) : read_features(path_); }));
  }

  Thumbnail thumbnail(MemoryPool& host) const {
    return blaming(picture_, [&] {
      const auto reader = open_reader(picture_, {}, ignore_warning);
      const ImageInfo& image = reader->info();
      Thumbnail thumbnail(image, {0, image.channels});
      for_each_slab(image, host.limit(), 1, [&](const Box& slab) {
        thumbnail.add(slab, read_box(*reader, slab, host).pixels);
      });
      return thumbnail;
    });
  }

 private:
  // A picture is opened more than once, and has its say when its features are found.
  static void ignore_warning(const std::string& /*warning*/) {}

  static std::string picture_of(std::filesystem::path path) {
    if (!is_feature_format(path)) return path;
    path.replace_extension();
    std::error_code error;
    return !image_extension(path).empty() && is_regular_file(path, error) ? path.string() : "";
  }

  Features extract(Backend& backend, const Warn& warn) const {
    const Job job{path_};
    JobRunner runner(job, sift_);
    runner.open();
    Features features = runner.features(backend);
    std::ranges::for_each(runner.result.warnings, warn);
    return features;
  }

  bool is_picture() const { return picture_ == path_; }

  JobOptions sift_{.chain = {{"sift", make_sift({})}}};
  std::string path_, picture_;
  std::optional<Features> features_;
};

void check_paths(const MatchJob& job, const MatchInput& a, const MatchInput& b) {
  OutputGuard guard;
  for (const std::string& path : {job.inputs[0], job.inputs[1], a.picture(), b.picture()}) {
    if (!path.empty()) guard.add_input(path);
  }
  if (job.output != standard_output) {
    if (!is_table_format(job.output)) {
      throw UsageError(
          fmt::format("-o {}: pairs are a table; give a .csv file or -, or .txt for COLMAP's list",
                      job.output));
    }
    guard.add_output(job.output, "the pairs");
  }
  add_side_outputs(job, guard);
  if (job.preview.empty()) return;
  if (a.picture().empty() || b.picture().empty()) {
    throw UsageError(fmt::format(
        "{}: --preview needs the picture of these features; keep it beside them, as a.jpg for "
        "a.jpg.txt, or match the pictures",
        a.picture().empty() ? job.inputs[0] : job.inputs[1]));
  }
}

struct Found {
  std::vector<Match> matches;
  double upload_ms = 0, compute_ms = 0;
};

void require_room(Index features, const MemoryPool& memory) {
  constexpr Index bytes_per_feature = descriptor_length + 32, mebibyte = 1 << 20;
  if (features * bytes_per_feature <= memory.limit()) return;
  throw Error(fmt::format("matching {} features needs {}M; give that --memory, or fewer features",
                          features, ceil_div(features * bytes_per_feature, mebibyte)));
}

Found find_matches(const MatchJob& job, const Features& a, const Features& b, Backend& backend) {
  require_room(std::ssize(a.descriptors) + std::ssize(b.descriptors), backend.memory());
  // A cold run's time is mostly the loading of kernels.
  Clock clock(backend, std::max(job.repeat, job.machine.verify ? 1 : 0));
  Buffer of_a, of_b;
  clock.time(&StageTimes::upload, [&] {
    of_a = backend.to_back_end(a.descriptors);
    of_b = backend.to_back_end(b.descriptors);
  });
  std::vector<Match> matches;
  const std::array pair{ViewPair{{a.keypoints, {as<Descriptor>(of_a), a.descriptors.size()}},
                                 {b.keypoints, {as<Descriptor>(of_b), b.descriptors.size()}}}};
  clock.compute(0, [&] { matches = std::move(match_pairs(pair, job.match, backend).front()); });
  return {std::move(matches), clock.ms().upload, clock.ms().compute};
}

Agreement compare(const Found& a, const Found& b) {
  std::vector<Match> unshared;
  std::ranges::set_symmetric_difference(a.matches, b.matches, std::back_inserter(unshared));
  return {static_cast<double>(unshared.size()), 0, "pairs that differ"};
}

std::string table_of(const std::vector<Match>& matches, const Features& a, const Features& b) {
  std::string text = "index_a,index_b,x_a,y_a,x_b,y_b,distance\n";
  for (const Match& match : matches) {
    const Keypoint &from = a.keypoints[match.a], &to = b.keypoints[match.b];
    fmt::format_to(std::back_inserter(text), FMT_COMPILE("{},{},{},{},{},{},{}\n"), match.a,
                   match.b, from.x, from.y, to.x, to.y, match.distance);
  }
  return text;
}

// Prints last, since a reader such as `head` may end the process.
void commit_with_table(const std::string& text, const std::string& output, StagedFiles& files) {
  if (output != standard_output) files.stage_text(output, text);
  files.commit();
  if (output != standard_output) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw write_failure(errno);
  }
}

void match_pair(const MatchJob& job, MatchInput& first, MatchInput& second,
                const BackendChoice& backends, JobResult& result) {
  Backend& backend = backends.main();
  const Stopwatch reading;
  const Features& a =
      first.features(backend, [&](const std::string& text) { result.warnings.push_back(text); });
  const Features& b = second.features(backend, [&](const std::string& text) {
    result.warnings.push_back(fmt::format("against {}: {}", job.inputs[1], text));
  });
  result.ms.read += reading.ms();

  const Found found = find_matches(job, a, b, backend);
  result.ms.upload = found.upload_ms;
  result.ms.compute = found.compute_ms;
  result.results = {{"matches", std::ssize(found.matches)},
                    {"features_a", std::ssize(a.keypoints)},
                    {"features_b", std::ssize(b.keypoints)}};
  result.steps = {{found.compute_ms, result.results}};
  if (found.matches.empty() && job.match.model != TwoViewModel::none)
    result.warnings.push_back(
        fmt::format("no geometry links it to {} by {} matches or more, beyond chance",
                    job.inputs[1], job.match.min_inliers));
  if (backends.other) {
    const Found again = find_matches(job, a, b, *backends.other);
    result.verification =
        Backends{&backend}.verification(compare(found, again), found.compute_ms, again.compute_ms);
    if (!result.verification->agrees()) {
      throw Error("the back ends find different pairs; use --backend cpu and report this");
    }
  }

  const Stopwatch writing;
  StagedFiles files;
  if (!job.preview.empty()) {
    std::vector<std::pair<Keypoint, Keypoint>> pairs;
    pairs.reserve(found.matches.size());
    for (const Match& match : found.matches) {
      pairs.emplace_back(a.keypoints[match.a], b.keypoints[match.b]);
    }
    MemoryPool& host = backend.host_memory();
    blaming(job.preview, [&] {
      draw_matches(first.thumbnail(host), second.thumbnail(host), pairs).write(job.preview, files);
    });
  }
  blaming(job.output, [&] { commit_with_table(table_of(found.matches, a, b), job.output, files); });
  result.ms.write = writing.ms();
  result.outputs.push_back(job.output);
  if (!job.preview.empty()) result.outputs.push_back(job.preview);
}

}  // namespace

void add_side_outputs(const MatchJob& job, OutputGuard& guard) {
  if (!job.report.empty()) {
    require_report_format(job.report);
    guard.add_output(job.report, "the report");
  }
  if (job.preview.empty()) return;
  if (!is_writable_format(job.preview)) {
    throw UsageError(
        fmt::format("--preview {}: give a picture's name, such as pairs.png", job.preview));
  }
  guard.add_output(job.preview, "the preview");
}

Report run_match_pair(const MatchJob& job, const GpuAccess& gpu, BatchObserver& observer) {
  const Stopwatch wall;
  MatchInput a(job.inputs[0]), b(job.inputs[1]);
  check_paths(job, a, b);
  JobResult result{.input = job.inputs[0]};
  Report report{.command = job.command, .parameters = job.match.parameters(), .items = {result}};
  report.steps = {{"match", report.parameters}};
  report.parameters.emplace_back("repeat", Index{job.repeat});
  WorkQueue queue(std::move(report), job.report, false, wall, observer);
  const BackendChoice backends = choose_backend(job.machine, gpu, [&](Backend& cpu) {
    const Stopwatch reading;
    const auto of_a = a.estimate(cpu), of_b = b.estimate(cpu);
    result.ms.read = reading.ms();
    return of_a.extraction_ms + of_b.extraction_ms +
           job.match.estimated_ms(of_a.features, of_b.features) * (job.repeat + 1);
  });
  queue.start(backends, 0);
  try {
    blaming(job.inputs[0], [&] { match_pair(job, a, b, backends, result); });
  } catch (const FileError& error) {
    result.error = error.what();
  }
  queue.record(0, std::move(result));
  return queue.close(backends.main().memory().most_held(), 1);
}

}  // namespace gpuimg
