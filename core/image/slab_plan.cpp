#include "core/image/slab_plan.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace gpuimg {

SlabPlan::SlabPlan(Extent whole, const std::function<bool(Extent)>& fits)
    : whole_(whole), slab_(whole) {
  if (fits(whole)) return;
  slab_.z = 1;
  const int axis = fits(slab_) ? 2 : 1;
  Index most = 0;
  for (Index too_many = whole[axis]; too_many - most > 1;) {
    slab_[axis] = (most + too_many) / 2;
    (fits(slab_) ? most : too_many) = slab_[axis];
  }
  if (most == 0) {
    throw OverMemoryLimit(
        "not even one row, with what it depends on, fits in memory; raise --memory, or if the GPU "
        "is full give --backend cpu");
  }
  // Even slabs share their buffers, and none is a sliver that is mostly halo.
  slab_[axis] = ceil_div(whole[axis], ceil_div(whole[axis], most));
  if (!fits(slab_)) slab_[axis] = most;
}

Slab SlabPlan::slab(Index frame, Index index) const {
  const Index bands = ceil_div(whole_.y, slab_.y);
  const Index z = index / bands * slab_.z, y = index % bands * slab_.y;
  return {frame, {z, std::min(z + slab_.z, whole_.z)}, {y, std::min(y + slab_.y, whole_.y)}};
}

std::vector<Slab> SlabPlan::slabs() const {
  std::vector<Slab> all(count());
  for (Index i = 0; i < count(); ++i) all[i] = slab(0, i);
  return all;
}

}  // namespace gpuimg
