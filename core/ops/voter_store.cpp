#include "core/ops/voter_store.hpp"

namespace gpuimg {

VoterStore::VoterStore(Frame& frame, Backend& backend, Extent grid, bool in_back_end)
    : backend_(backend), grid_(grid), new_half_(Grid<Voter>::bytes(grid)) {
  if (in_back_end) {
    held_ = Grid<Voter>(backend.memory(), grid);
  } else {
    scratch_ = frame.make_scratch(2 * new_half_);
  }
}

View<Voter> VoterStore::blank(const Slab& slab) {
  if (!scratch_) return crop(held_.view, Slab::whole(grid_), slab);
  held_ = {};
  held_ = Grid<Voter>(backend_.memory(), slab.extent(grid_.x));
  return held_.view;
}

Index VoterStore::place_of(const Slab& slab, Index z) const {
  return Grid<Voter>::bytes({grid_.x, (slab.z.begin + z) * grid_.y + slab.y.begin, 1});
}

View<Voter> VoterStore::load(const Slab& slab) {
  const View<Voter> voters = blank(slab);
  if (!scratch_) return voters;
  std::vector<std::byte> plane(Grid<Voter>::bytes({grid_.x, slab.y.size(), 1}));
  for (Index z = 0; z < slab.z.size(); ++z) {
    scratch_->read(old_half_ + place_of(slab, z), plane.data(), std::ssize(plane));
    backend_.upload(plane.data(), voters.row(0, z), std::ssize(plane));
  }
  return voters;
}

void VoterStore::save(const Slab& slab, View<const Voter> voters) {
  if (!scratch_) return;
  std::vector<std::byte> plane(Grid<Voter>::bytes({grid_.x, slab.y.size(), 1}));
  for (Index z = 0; z < slab.z.size(); ++z) {
    backend_.download(voters.row(0, z), plane.data(), std::ssize(plane));
    scratch_->write(new_half_ + place_of(slab, z), plane.data(), std::ssize(plane));
  }
}

}  // namespace gpuimg
