#pragma once

#include <functional>
#include <vector>

#include "core/image/pixels.hpp"

namespace gpuimg {

// How one frame is cut: into runs of whole planes, or else each plane into runs of rows.
class SlabPlan {
 public:
  // The largest slabs for which fits(slab's extent) holds. Throws Error if not even one row does.
  SlabPlan(Extent whole, const std::function<bool(Extent)>& fits);

  Index count() const { return ceil_div(whole_.z, slab_.z) * ceil_div(whole_.y, slab_.y); }
  Extent largest() const { return slab_; }
  Slab slab(Index frame, Index index) const;
  std::vector<Slab> slabs() const;  // Of frame 0.

 private:
  Extent whole_, slab_;
};

}  // namespace gpuimg
