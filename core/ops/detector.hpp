#pragma once

#include <algorithm>

#include "core/image/points.hpp"
#include "core/ops/operation.hpp"

namespace gpuimg {

// One grey frame of an input, or one plane with --per-plane. An operation says what a slab costs
// it, and the pipeline cuts, reads and uploads.
class Frame {
 public:
  using Cost = std::function<Index(Extent slab)>;  // In bytes of the back end's memory.

  virtual ~Frame() = default;

  virtual Index number() const = 0;  // Counted through all frames and planes.

  // The largest slabs that fit and cover `grid`, in file order. Throws Error if none does.
  virtual std::vector<Slab> cut(Extent grid, const Cost& cost) = 0;
  virtual bool fits(Index bytes) const = 0;
  virtual Index load_bytes(Extent slab) const = 0;
  // Valid until the next load() or unload().
  virtual View<const float> load(const Slab& slab) = 0;
  virtual void unload() = 0;
  virtual std::unique_ptr<Scratch> make_scratch(Index bytes) = 0;

  // Runs `copy`, which brings finished results to the host, on the download's clock.
  virtual void downloading(const std::function<void()>& copy) = 0;

  // Float volumes of the frame's own shape, which the user may have asked for. Slabs go in order.
  virtual bool wants(const std::string& side_output) const = 0;
  virtual void deliver(const std::string& side_output, const Slab& slab,
                       View<const float> values) = 0;
};

// The name of the side input.
inline constexpr const char* mask_input = "mask";

// One detector on one input on one back end.
class Search {
 public:
  virtual ~Search() = default;

  virtual Points run(Frame& frame) = 0;  // Best first. It may be repeated.
  virtual Facts results() const { return {}; }

  struct Traits {
    Vector3 radius{};  // Of what is looked for, in voxels.
    bool is_dark = false;
    bool is_exact = false;  // Back ends give the same points, not just nearly all of them.
  };
  virtual Traits traits() const = 0;
};

// An operation that finds points.
class Detector : public Operation {
 public:
  // Throws Error for an input that the operation cannot take.
  virtual std::unique_ptr<Search> plan(const Subject& subject, Backend& backend) const = 0;
};

// `slab` with `halo` more on each side, as far as `whole` goes.
constexpr Slab with_halo(const Slab& slab, Offset halo, Extent whole) {
  const auto grow = [](Range range, Index more, Index end) {
    return Range{std::max<Index>(range.begin - more, 0), std::min(range.end + more, end)};
  };
  return {slab.frame, grow(slab.z, halo.z, whole.z), grow(slab.y, halo.y, whole.y)};
}

constexpr Extent with_halo(Extent slab, Offset halo, Extent whole) {
  return {slab.x, std::min(slab.y + 2 * halo.y, whole.y), std::min(slab.z + 2 * halo.z, whole.z)};
}

// The part of `view`, which holds `held`, that `part` covers.
template <class T>
constexpr View<T> crop(View<T> view, const Slab& held, const Slab& part) {
  return {view.row(part.y.begin - held.y.begin, part.z.begin - held.z.begin),
          part.extent(view.extent.x), view.pitch, view.plane};
}

}  // namespace gpuimg
