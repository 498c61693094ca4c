#pragma once

#include <vector>

#include "core/image/geometry.hpp"
#include "core/ops/peaks/peak_scan.hpp"

namespace gpuimg {

struct Peak {
  Index voxel = 0;  // In file order.
  float value = 0;
  std::array<float, 3> shift{};  // From that voxel to the sub-voxel position.
};

// Joins the plateaus that span blocks, on the host, and keeps those that are peaks. It holds only
// the runs that a later one may still touch.
class Plateaus {
 public:
  Plateaus(Extent extent, Offset radius) : extent_(extent), radius_(radius) {}

  // Runs come in file order, each as a sample with its key, and the voxel that it begins at.
  void add(Index begin, const PeakSample& sample);

  std::vector<Peak> finish();

 private:
  struct Plateau {
    Peak peak;  // At its first voxel.
    Index members = 0;
    Vector3 sum{};  // Of their coordinates.
    bool is_spoilt = false, touches_smaller = false;
  };
  struct OpenRun {
    Index begin = 0, end = 0;  // Voxels.
    Index plateau = 0;
  };

  Index root_of(Index plateau);
  Index join(Index a, Index b);
  void close_before(Index voxel);
  void keep_if_peak(Plateau plateau);

  Extent extent_;
  Offset radius_;
  std::vector<OpenRun> runs_;
  std::vector<Plateau> plateaus_;
  std::vector<Index> parents_;
  std::array<std::size_t, 5> cursors_{};  // Into runs_, for each row that a new run can touch.
  std::size_t close_at_ = 1 << 16;
  std::vector<Peak> peaks_;
};

}  // namespace gpuimg
