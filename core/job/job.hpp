#pragma once

#include <array>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/io/tables/point_table.hpp"
#include "core/ops/operation.hpp"

namespace gpuimg {

inline constexpr std::string_view standard_output = "-";

// One input and where its results go.
struct Job {
  std::string input, output;
  std::string preview;  // Empty for none.
  std::map<Side, std::string> side_outputs, side_inputs;
  bool as_slices = false;  // The output is a file for each plane, numbered after `output`.
  Index input_bytes = 0;   // With its partner files.
  std::string fault;       // The error of an input that is known to fail, such as an empty folder.
  std::vector<std::filesystem::path> slices;  // What `input` stands for, if they were named.

  std::vector<std::string> all_outputs() const;  // The main one first.
};

struct ChainStep {
  std::string name;                            // Of its subcommand.
  std::shared_ptr<const Operation> operation;  // Null for one that changes no value.
  bool per_plane = false;

  Operation::Traits traits() const {
    return operation ? operation->traits() : Operation::Traits{.bytes_per_voxel = 0};
  }
  Facts parameters() const;
};

// "step 2 (lmax): ", to stand before a message. Nothing for the only step.
std::string step_label(Index number, Index steps, std::string_view name);

// The part of each input that is seen. A range may reach beyond it.
struct Crop {
  static constexpr Range all{0, std::numeric_limits<Index>::max()};

  std::array<Range, 3> voxels{all, all, all};
  Range frames = all;

  static std::string text_of(Range range);
  std::string text() const;  // Of the voxels.
};

// What all jobs of a run share.
struct JobOptions {
  std::vector<ChainStep> chain;  // A single command is a chain of one.
  ReadOptions read;
  Crop crop;
  WriteOptions write;
  std::optional<PixelType> type;
  std::string channel;  // A number or a name; empty for all.
  PointStyle point_style = PointStyle::plain;
  bool measures = false;       // The input round each point.
  int repeat = 0;              // Timed runs after a warm-up; 0 times the one run that is needed.
  std::optional<Shard> split;  // Of each input's blocks.
  bool resumes = false;

  bool only_converts() const;
  std::string label(Index step) const {
    return step_label(step, std::ssize(chain), chain.at(step).name);
  }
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

struct StepResult {
  double compute_ms = 0;
  Facts results;
};

struct JobResult {
  std::string input;
  std::vector<std::string> outputs;
  std::optional<std::string> error;  // One line that starts with the file at fault.
  std::optional<Skip> skipped;
  std::vector<std::string> warnings;
  std::optional<Extent> shape;
  std::string channel;  // The one that was picked, for the log.
  std::string plan;     // How it would be cut, in a dry run.
  std::string waiting;  // Why a shard that has done its blocks has no outputs yet.
  StageTimes ms;
  Facts results;  // The last step's, and those of the whole job.
  std::vector<StepResult> steps;
  std::string counts;  // Of points, as count_points() gives them.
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

}  // namespace gpuimg
