#pragma once

#include "core/image/grid.hpp"
#include "core/kernels/votes.hpp"
#include "core/ops/detector.hpp"

namespace gpuimg {

// A frame's voters between the rounds: in the back end where they fit, and else in scratch.
class VoterStore {
 public:
  VoterStore(Frame& frame, Backend& backend, Extent grid, bool in_back_end);

  // What holding such a slab takes of the back end's memory.
  Index bytes(Extent slab) const { return Grid<Voter>::bytes(scratch_ ? slab : grid_); }

  // Both are valid until the next call of either.
  View<Voter> blank(const Slab& slab);
  View<Voter> load(const Slab& slab);
  // What is saved is loaded only after turn_over(), since other slabs' halos need the old voters.
  void save(const Slab& slab, View<const Voter> voters);
  void turn_over() { std::swap(old_half_, new_half_); }

 private:
  Index place_of(const Slab& slab, Index z) const;

  Backend& backend_;
  Extent grid_;
  Grid<Voter> held_;
  std::unique_ptr<Scratch> scratch_;
  Index old_half_ = 0, new_half_;
};

}  // namespace gpuimg
