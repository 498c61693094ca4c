#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/io/image_io.hpp"
#include "core/io/point_table.hpp"
#include "core/ops/operation.hpp"

namespace gpuimg {

inline constexpr std::string_view standard_output = "-";

// One input and where its results go.
struct Job {
  std::string input, output;
  std::string preview;                              // Empty for none.
  std::map<std::string, std::string> side_outputs;  // By the name of the side result.
  std::map<std::string, std::string> side_inputs;   // Such as a mask, by name.
  bool as_slices = false;  // The output is a file for each plane, numbered after `output`.
  Index input_bytes = 0;   // With its partner files.
  std::string fault;       // The error of an input that is known to fail, such as an empty folder.
  std::vector<std::filesystem::path> slices;  // What `input` stands for, if they were named.

  std::vector<std::string> all_outputs() const;  // The main one first.
};

// What all jobs of a run share.
struct JobOptions {
  ReadOptions read;
  WriteOptions write;
  std::optional<PixelType> type;
  std::string channel;  // A number or a name; empty for all.
  PointStyle point_style = PointStyle::plain;
  bool per_plane = false;
  int repeat = 0;  // Timed runs after a warm-up; 0 times the one run that is needed.
};

struct StageTimes {
  double read = 0, upload = 0, compute = 0, download = 0, write = 0;  // Milliseconds.
};

// How far the two back ends' results lie apart.
struct Agreement {
  double difference = 0;
  double tolerance = 0;
  std::string measure = "largest difference";

  bool agrees() const { return difference <= tolerance; }
};

struct Verification : Agreement {
  double cpu_ms = 0, cuda_ms = 0;
};

enum class Skip { up_to_date, interrupted, fail_fast };

struct JobResult {
  std::string input;
  std::vector<std::string> outputs;
  std::optional<std::string> error;  // One line that starts with the file at fault.
  std::optional<Skip> skipped;
  std::vector<std::string> warnings;
  std::optional<Extent> shape;
  std::string channel;  // The one that was picked, for the log.
  StageTimes ms;
  Facts results;
  std::optional<Verification> verification;

  // The result that says how many points, features or matches there are; none for an image.
  std::optional<std::pair<std::string, Index>> count() const;
};

struct Backends {
  Backend* main = nullptr;
  Backend* other = nullptr;  // The one that --verify checks it against.

  Verification verification(const Agreement& agreement, double main_ms, double other_ms) const {
    return main->computes_in_host_memory() ? Verification{agreement, main_ms, other_ms}
                                           : Verification{agreement, other_ms, main_ms};
  }
};

struct JobContext;

// Roughly what a job holds when no frame is cut into slabs.
struct MemoryNeed {
  Index stored = 0;    // The pixels of input and output.
  Index back_end = 0;  // These and the operation's.
};
MemoryNeed need_of(const JobContext& context, const Operation* operation);

// Leaves whole outputs staged in the open `context`. A null `operation` converts.
void run_job(JobContext& context, const Operation* operation);

// How long the CPU would take, by the operation's fixed model; 0 for an input that will fail.
double estimate_cpu_ms(const Job& job, const Operation& operation, const JobOptions& options,
                       Backend& cpu);

}  // namespace gpuimg
