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

// The CPU's run of the same job, against the GPU's.
struct Verification {
  double cpu_ms = 0, cuda_ms = 0;
  double difference = 0;
  double tolerance = 0;
  std::string measure = "largest difference";

  bool agrees() const { return difference <= tolerance; }
};

struct JobResult {
  std::string input;
  std::vector<std::string> outputs;
  std::optional<std::string> error;  // One line that starts with the file at fault.
  std::vector<std::string> warnings;
  std::optional<Extent> shape;
  std::string channel;  // The one that was picked, for the log.
  StageTimes ms;
  Facts results;
  std::optional<Verification> verification;
};

struct Backends {
  Backend* main = nullptr;
  Backend* other = nullptr;  // The one that --verify checks it against.
};

// Never throws for a fault of the job's own, and leaves all of its outputs or none. A null
// `operation` converts. `progress` hears the share that is done.
JobResult run_job(const Job& job, const Operation* operation, const JobOptions& options,
                  Backends backends, const std::function<void(double)>& progress);

// How long the CPU would take, by the operation's fixed model; 0 for an input that will fail.
double estimate_cpu_ms(const Job& job, const Operation& operation, const JobOptions& options,
                       Backend& cpu);

}  // namespace gpuimg
