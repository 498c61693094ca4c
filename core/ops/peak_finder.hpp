#pragma once

#include <optional>

#include "core/ops/detector.hpp"
#include "core/ops/plateaus.hpp"

namespace gpuimg {

struct PeakRule {
  Offset radius;
  std::optional<float> threshold;
  bool minima = false;
  bool subvoxel = false;
};

// The local maxima of one frame, from its slabs in file order.
class PeakFinder {
 public:
  PeakFinder(Backend& backend, Extent whole, const PeakRule& rule);

  Offset halo() const;
  // What add() needs beside the values of `slab` and its halo; too much if it cannot number them.
  Index work_bytes(Extent slab) const;

  // `values` holds with_halo(own).
  void add(Frame& frame, View<const float> values, const Slab& own);

  // Best first, once the last slab is in. With minima the values are negated.
  std::vector<Peak>& peaks() { return peaks_; }
  Points take_points(Frame& frame);

 private:
  struct KeyList {
    Buffer memory;
    std::span<SortKey> keys;
  };

  Extent block_grid(Extent values) const;
  KeyList make_list(Index count);
  std::vector<PeakSample> samples(const PeakScan& scan, std::span<const SortKey> keys, int shift);
  void add_runs(const PeakScan& scan, std::span<SortKey> keys, std::vector<PeakSample> sampled,
                Index first_voxel);
  void add_peaks(Frame& frame, const PeakScan& scan, std::span<const SortKey> keys,
                 Index first_voxel);
  void finish_in_back_end(Frame& frame, const PeakScan& scan, std::span<SortKey> list, Index count);
  void finish_on_host();

  Backend& backend_;
  Extent whole_;
  PeakRule rule_;
  std::array<int, 3> block_bits_{};
  Plateaus plateaus_;
  std::vector<Peak> peaks_;
};

}  // namespace gpuimg
