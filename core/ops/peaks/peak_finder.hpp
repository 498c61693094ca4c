#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/flow/planner.hpp"
#include "core/image/points.hpp"
#include "core/ops/operation.hpp"
#include "core/ops/peaks/peak_steps.hpp"
#include "core/ops/peaks/plateaus.hpp"

namespace gpuimg {

struct PeakRule {
  Offset radius;
  std::optional<float> threshold;
  bool minima = false;
  bool subvoxel = false;
  Index max_count = 0;  // For each frame; 0 for all.
};

// Finds the local maxima of a source's frames, block by block. Frames that are not cut are searched
// together, as one volume with planes of NaN between them.
class PeakFinder {
 public:
  using Peaks = std::vector<Peak>;

  PeakFinder(Workspace& work, Source& source, const PeakRule& rule);

  Cost cost(const Demand& demand) const;

  // For a caller that follows the blocks. Any may be empty.
  struct Hooks {
    // Is asked as each block has been made, and replaces the rule's threshold for that block.
    std::function<float()> threshold;
    // Where a frame is cut: gets each block's voxels that may yet be peaks, before the next is
    // made.
    std::function<void(const std::vector<Index>&)> searched;
    // What the caller keeps in a block's checkpoint.
    std::function<void(BlockRecord&)> save;
    std::function<void(const Box&, BlockRecord&)> load;
  };

  // For each frame, best first. With minima the values are negated.
  std::vector<Peaks> find(const Demand& demand, Range frames, const Hooks& hooks = {});
  // As PointSearch has it.
  void save_blocks(const Demand& demand, const std::vector<Box>& boxes, const Hooks& hooks = {});
  // By the step's mask, if it has one.
  void keep_inside(const Step& step, Index first_frame, std::vector<Peaks>& peaks);
  void to_points(std::vector<Peaks> peaks, Index first_frame, Points& points);

 private:
  struct KeyList {
    Buffer memory;
    std::span<SortKey> keys;
  };

  Demand demand_on_source(const Demand& demand) const;
  Extent block_grid(Extent values) const;
  Extent stack_of(Index frames) const;
  bool has_boxes() const { return std::max({rule_.radius.x, rule_.radius.y, rule_.radius.z}) > 1; }
  KeyList make_list(Index count);

  void start(Index frames);
  void expect(const Demand& demand, std::vector<Box> boxes);
  void search_block(const Box& own, const Hooks& hooks);
  void join_blocks(const std::vector<Box>& boxes, const std::function<void(const Box&)>& add);
  void drop_beyond_count();
  Volume stacked(Volume frames, Index count);
  void search(View<const float> values, const Box& own, float threshold);
  Index join_in_back_end(const PeakScan& scan, std::span<SortKey> runs, SortKey* appended);
  void keep_open(const std::vector<PeakSample>& runs);
  void join_open(Index before = std::numeric_limits<Index>::max());
  void finish_plateaus();
  void add_peaks(const PeakScan& scan, std::span<SortKey> keys);
  void keep_best();
  std::vector<Peaks> by_frame();

  Index voxel_of(std::uint32_t index) const;
  std::vector<PeakSample> samples(const PeakScan& scan, std::span<const SortKey> keys, int shift,
                                  const RunForest* centres = nullptr);

  Workspace& work_;
  Backend& backend_;
  Source& source_;
  Extent whole_;
  PeakRule rule_;
  Offset halo_;
  std::array<int, 3> block_bits_{};

  // Of the search in hand.
  Index frames_ = 1;
  float least_ = 0;  // The threshold.
  Extent searched_;  // The frame, or the stack of frames.
  Box held_;
  std::vector<std::pair<Index, PeakSample>>
      open_;  // Runs by voxel, which wait for their rows' other blocks.
  Plateaus plateaus_;
  Peaks flat_, peaks_;  // Those of plateaus, and the others.
};

// The report's keys for a threshold that is chosen for each frame.
Facts threshold_facts(const std::vector<double>& thresholds);

}  // namespace gpuimg
