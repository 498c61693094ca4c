#include "core/ops/peaks/plateaus.hpp"

#include <algorithm>
#include <numeric>

namespace gpuimg {

void Plateaus::add(Index begin, const PeakSample& sample) {
  const Run run = Run::of(sample.key);
  const Index length = run.length;
  if (runs_.size() >= close_at_) {
    close_before(begin - (radius_.z > 0 ? extent_.x * extent_.y : 0) - extent_.x - 1);
    close_at_ = std::max(close_at_, 4 * runs_.size());
  }
  const Offset p = voxel_at(begin, extent_);
  const auto members = static_cast<double>(length);
  auto plateau = std::ssize(plateaus_);
  parents_.push_back(plateau);
  plateaus_.push_back({{begin, sample.value, sample.shift},
                       length,
                       {members * (static_cast<double>(p.x) + (members - 1) / 2),
                        members * static_cast<double>(p.y), members * static_cast<double>(p.z)},
                       run.is_spoilt,
                       run.touches_smaller});

  constexpr std::array<Offset, 5> earlier_rows{
      {{0, -1, -1}, {0, 0, -1}, {0, 1, -1}, {0, -1, 0}, {}}};
  const Index corner = std::min<Index>(radius_.x, 1);
  for (std::size_t i = 0; i < earlier_rows.size(); ++i) {
    const Offset step = earlier_rows[i];
    const Index y = p.y + step.y, z = p.z + step.z;
    if ((step.y != 0 && radius_.y == 0) || (step.z != 0 && radius_.z == 0) || y < 0 ||
        y >= extent_.y || z < 0) {
      continue;
    }
    const Index row = (z * extent_.y + y) * extent_.x;
    const Index from = row + std::max<Index>(p.x - corner, 0);
    const Index to = row + std::min(p.x + length + corner, extent_.x);
    std::size_t& cursor = cursors_[i];
    while (cursor < runs_.size() && runs_[cursor].end <= from) ++cursor;
    for (auto other = cursor; other < runs_.size() && runs_[other].begin < to; ++other) {
      plateau = join(plateau, root_of(runs_[other].plateau));
    }
  }
  runs_.push_back({begin, begin + length, plateau});
}

std::vector<Peak> Plateaus::finish() {
  close_before(extent_.voxels());
  return std::move(peaks_);
}

Index Plateaus::root_of(Index plateau) {
  while (parents_[plateau] != plateau) plateau = parents_[plateau] = parents_[parents_[plateau]];
  return plateau;
}

Index Plateaus::join(Index a, Index b) {
  if (a == b) return a;
  if (plateaus_[b].peak.voxel < plateaus_[a].peak.voxel) std::swap(a, b);
  Plateau& first = plateaus_[a];
  const Plateau& second = plateaus_[b];
  first.members += second.members;
  for (int axis = 0; axis < 3; ++axis) first.sum[axis] += second.sum[axis];
  first.is_spoilt |= second.is_spoilt;
  first.touches_smaller |= second.touches_smaller;
  return parents_[b] = a;
}

void Plateaus::close_before(Index voxel) {
  std::erase_if(runs_, [&](const OpenRun& run) { return run.end <= voxel; });
  cursors_ = {};
  constexpr Index closed = -1;
  std::vector<Index> renumbered(plateaus_.size(), closed);
  std::vector<Plateau> open;
  for (OpenRun& run : runs_) {
    const Index root = root_of(run.plateau);
    if (renumbered[root] == closed) {
      renumbered[root] = std::ssize(open);
      open.push_back(plateaus_[root]);
    }
    run.plateau = renumbered[root];
  }
  for (Index i = 0; i < std::ssize(plateaus_); ++i) {
    if (parents_[i] == i && renumbered[i] == closed) keep_if_peak(plateaus_[i]);
  }
  plateaus_.assign(open.begin(), open.end());
  parents_.resize(open.size());
  std::iota(parents_.begin(), parents_.end(), 0);
}

void Plateaus::keep_if_peak(Plateau plateau) {
  if (plateau.is_spoilt || !plateau.touches_smaller) return;
  const Offset first = voxel_at(plateau.peak.voxel, extent_);
  for (int axis = 0; axis < 3 && plateau.members > 1; ++axis) {
    plateau.peak.shift[axis] =
        shift_to_middle(plateau.sum[axis] - real(plateau.members * first[axis]), plateau.members);
  }
  peaks_.push_back(plateau.peak);
}

}  // namespace gpuimg
