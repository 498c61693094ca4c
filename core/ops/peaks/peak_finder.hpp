#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/flow/planner.hpp"
#include "core/image/points.hpp"
#include "core/ops/peaks/plateaus.hpp"

namespace gpuimg {

struct PeakRule {
  Offset radius;
  std::optional<float> threshold;
  bool minima = false;
  bool subvoxel = false;
  Index max_count = 0;  // 0 for all.
};

// Finds the local maxima of a source's frames, block by block.
class PeakFinder {
 public:
  PeakFinder(Workspace& work, Source& source, const PeakRule& rule);

  Cost cost(const Demand& demand) const;

  // Best first. With minima the values are negated. `threshold`, if given, is asked as each block
  // has been made, and replaces the rule's for that block.
  std::vector<Peak> find(const Demand& demand, Index frame,
                         const std::function<float()>& threshold = {});
  Points to_points(const std::vector<Peak>& peaks);

 private:
  struct KeyList {
    Buffer memory;
    std::span<SortKey> keys;
  };

  Demand demand_on_source(const Demand& demand) const;
  Extent block_grid(Extent values) const;
  KeyList make_list(Index count);
  void search(View<const float> values, const Box& own, float threshold);
  Index voxel_of(std::uint32_t index) const;
  std::vector<PeakSample> samples(const PeakScan& scan, std::span<const SortKey> keys, int shift);
  void add_runs(const PeakScan& scan, std::span<SortKey> keys, std::vector<PeakSample> sampled);
  void join_runs();
  void add_peaks(const PeakScan& scan, std::span<SortKey> keys);
  void finish_in_back_end(const PeakScan& scan, std::span<SortKey> list, Index count);
  void keep_best();

  Workspace& work_;
  Backend& backend_;
  Source& source_;
  Extent whole_;
  PeakRule rule_;
  Offset halo_;
  std::array<int, 3> block_bits_{};

  // Of the frame in hand.
  Box held_;
  std::vector<std::pair<Index, PeakSample>>
      runs_;  // By voxel. They wait for their rows' other blocks.
  Plateaus plateaus_;
  std::vector<Peak> peaks_;
};

}  // namespace gpuimg
