#pragma once

#include <algorithm>
#include <vector>

#include "core/image/extent.hpp"

namespace gpuimg {

// A part of an image. A block is the voxels of one box.
struct Box {
  Range x, y, z;
  Index frame = 0;
  Index frames = 1;  // More than one only where each is whole. They follow each other along z.

  static constexpr Box whole(Extent extent, Index frame = 0) {
    return {{0, extent.x}, {0, extent.y}, {0, extent.z}, frame};
  }

  constexpr Range& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  constexpr Range operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  constexpr Extent extent() const { return {x.size(), y.size(), z.size() * frames}; }
  constexpr bool holds(Offset p) const { return x.holds(p.x) && y.holds(p.y) && z.holds(p.z); }
  bool operator==(const Box&) const = default;

  constexpr Box moved_by(Offset step) const {
    return {x.moved_by(step.x), y.moved_by(step.y), z.moved_by(step.z), frame, frames};
  }
  constexpr Offset corner() const { return {x.begin, y.begin, z.begin}; }
  // The same voxels, counted from the corner of `outer`.
  constexpr Box within(const Box& outer) const {
    return moved_by({-outer.x.begin, -outer.y.begin, -outer.z.begin});
  }

  // Its frame number `i`, and the planes of its block that hold that frame.
  constexpr Box one_frame(Index i) const { return {x, y, z, frame + i}; }
  constexpr Range planes_of_frame(Index i) const { return {i * z.size(), (i + 1) * z.size()}; }
};

// Whether they share a voxel.
constexpr bool meet(const Box& a, const Box& b) {
  return std::min(
             {a.x.shared_with(b.x).size(), a.y.shared_with(b.y).size(), a.z.shared_with(b.z).size(),
              std::min(a.frame + a.frames, b.frame + b.frames) - std::max(a.frame, b.frame)}) > 0;
}

// `box` with `halo` more on each side, as far as `whole` goes.
constexpr Box with_halo(Box box, Offset halo, Extent whole) {
  for (int axis = 0; axis < 3; ++axis) {
    box[axis] = Range{box[axis].begin - halo[axis], box[axis].end + halo[axis]}.shared_with(
        {0, whole[axis]});
  }
  return box;
}

constexpr Extent with_halo(Extent block, Offset halo, Extent whole) {
  for (int axis = 0; axis < 3; ++axis)
    block[axis] = std::min(block[axis] + 2 * halo[axis], whole[axis]);
  return block;
}

// Whether such a block's voxels follow each other in file order.
constexpr bool is_contiguous(Extent block, Extent whole) {
  return (block.x == whole.x || block.rows() == 1) && (block.y == whole.y || block.z == 1);
}

// The largest block of whole planes, or else of whole rows, with at most so many voxels. It has
// one row at least.
constexpr Extent slab_of(Extent whole, Index voxels) {
  const Index rows = std::max<Index>(voxels / whole.x, 1);
  return {whole.x, std::min(rows, whole.y), std::clamp<Index>(rows / whole.y, 1, whole.z)};
}

constexpr Index count_blocks(Extent whole, Extent block) {
  return ceil_div(whole.x, block.x) * ceil_div(whole.y, block.y) * ceil_div(whole.z, block.z);
}

// The boxes of at most `block` that cover a frame, with x the fastest axis.
inline std::vector<Box> cut(Extent whole, Extent block, Index frame = 0) {
  std::vector<Box> boxes;
  for (Index z = 0; z < whole.z; z += block.z) {
    for (Index y = 0; y < whole.y; y += block.y) {
      for (Index x = 0; x < whole.x; x += block.x) {
        boxes.push_back(with_halo(Box::whole(block, frame).moved_by({x, y, z}), {}, whole));
      }
    }
  }
  return boxes;
}

}  // namespace gpuimg
