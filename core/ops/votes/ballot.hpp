#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <variant>

#include "core/backend/atomics.hpp"
#include "core/backend/resample.hpp"
#include "core/ops/bias/field_steps.hpp"
#include "core/ops/votes/cell_shape.hpp"

namespace gpuimg {

using Float3 = std::array<float, 3>;

GPUIMG_HOST_DEVICE inline int nearest_int(float value) {
  return static_cast<int>(value + (value < 0 ? -0.5F : 0.5F));
}

// Directions are numbered by where they pierce a cube: the face, then the place on it.
struct Compass {
  int across = 0, up = 0;  // Steps from a face's middle to its edges. A picture has none up.

  constexpr int count() const { return (up == 0 ? 4 : 6) * (2 * across + 1) * (2 * up + 1); }

  GPUIMG_HOST_DEVICE int nearest(Float3 v) const {
    const float x = std::abs(v[0]), y = std::abs(v[1]), z = std::abs(v[2]);
    const int axis = x >= y && x >= z ? 0 : y >= z ? 1 : 2;
    const float along = axis == 0 ? v[0] : axis == 1 ? v[1] : v[2], length = std::abs(along);
    const int u = nearest_int((axis == 0 ? v[1] : v[0]) / length * static_cast<float>(across));
    const int w = nearest_int((axis == 2 ? v[1] : v[2]) / length * static_cast<float>(up));
    const int face = 2 * axis + (along < 0 ? 1 : 0);
    return (face * (2 * across + 1) + u + across) * (2 * up + 1) + w + up;
  }

  // Of no particular length.
  constexpr Float3 vector(int direction) const {
    const int row = direction / (2 * up + 1), face = row / (2 * across + 1);
    const float w =
        static_cast<float>(direction % (2 * up + 1) - up) / static_cast<float>(std::max(up, 1));
    const float u =
        static_cast<float>(row % (2 * across + 1) - across) / static_cast<float>(across);
    const float along = face % 2 == 0 ? 1 : -1;
    return face < 2 ? Float3{along, u, w} : face < 4 ? Float3{u, along, w} : Float3{u, w, along};
  }
};

// A float's exponent and first eleven bits of fraction, then a direction. 0 does not vote. Weights
// become whole numbers only when they are cast, on a scale that the heaviest sets.
using Voter = std::uint32_t;
inline constexpr int direction_bits = 13, fraction_bits = 11;

constexpr Voter make_voter(float weight, int direction) {
  const std::uint32_t kept = (std::bit_cast<std::uint32_t>(weight) + (1U << 11)) >> 12;
  return kept >> fraction_bits == 0 ? 0 : kept << direction_bits | direction;
}
constexpr int direction_of(Voter voter) { return static_cast<int>(voter % (1U << direction_bits)); }
constexpr int exponent_of(Voter voter) { return static_cast<int>(voter >> 24); }
constexpr Voter turned(Voter voter, int direction) {
  return voter - direction_of(voter) + direction;
}

// Votes are whole numbers, because a sum of floats depends on the order in which threads arrive.
using Votes = unsigned long long;

// The gradient of the blurred image, in the file's units for each cell radius.
struct Slopes {
  View<const float> blurred;
  Float3 scale;             // Nodes in a radius, negated for dark cells.
  std::uint32_t depth = 1;  // Of one frame; `blurred` may hold several.

  constexpr Index plane_in_frame(Index z) const { return static_cast<std::uint32_t>(z) % depth; }

  // One-sided beside a border or a NaN.
  GPUIMG_HOST_DEVICE float along(const float* centre, Index step, Index at, Index length) const {
    const bool has_before = at > 0 && is_finite(centre[-step]);
    const bool has_after = at + 1 < length && is_finite(centre[step]);
    return (centre[has_after ? step : 0] - centre[has_before ? -step : 0]) *
           (has_before && has_after ? 0.5F : 1.0F);
  }
  GPUIMG_HOST_DEVICE Float3 at(Index x, Index y, Index z) const {
    const float* centre = blurred.row(y, z) + x;
    if (!is_finite(*centre)) return {};
    return {scale[0] * along(centre, 1, x, blurred.extent.x),
            scale[1] * along(centre, blurred.pitch, y, blurred.extent.y),
            scale[2] * along(centre, blurred.plane, plane_in_frame(z), depth)};
  }
};

struct TakeSteepness {
  Slopes slopes;
  View<float> out;

  constexpr Extent extent() const { return out.extent; }
  GPUIMG_HOST_DEVICE void operator()(Index x, Index y, Index z) const {
    const auto [u, v, w] = slopes.at(x, y, z);
    const auto steepness = static_cast<float>(sqrt(double{u} * u + double{v} * v + double{w} * w));
    out.row(y, z)[x] = steepness < 1e38F ? steepness : 0;
  }
};

// What the kernels note about a block.
struct Census {
  Voter heaviest = 0;
  Voter lightest_inverted = 0;  // Its bits are, so that it is raised like the others.
  std::uint32_t saw_non_finite = 0;
};

struct ChooseVoters {
  Slopes slopes;
  View<const float> steepness;
  Compass compass;
  bool edges_only = true;
  Offset origin;  // Of `out` in `steepness`.
  View<Voter> out;
  Census* census = nullptr;

  constexpr Extent extent() const { return out.extent; }
  GPUIMG_HOST_DEVICE void operator()(Index x, Index y, Index z) const {
    out.row(y, z)[x] = voter_at({x + origin.x, y + origin.y, z + origin.z});
  }

  GPUIMG_HOST_DEVICE Voter voter_at(Offset p) const {
    const float weight = steepness.row(p.y, p.z)[p.x];
    if (weight == 0) return 0;
    const Float3 slope = slopes.at(p.x, p.y, p.z);
    if (edges_only && is_steeper_nearby(p, slope, weight)) return 0;
    const Voter voter = make_voter(weight, compass.nearest(slope));
    raise_to(&census->heaviest, voter);
    if (voter != 0) raise_to(&census->lightest_inverted, ~voter);
    return voter;
  }

  GPUIMG_HOST_DEVICE bool is_steeper_nearby(Offset p, Float3 slope, float weight) const {
    GPUIMG_UNROLL
    for (int axis = 0; axis < 3; ++axis) slope[axis] = slope[axis] / weight * slopes.scale[axis];
    const float most =
        std::max(std::abs(slope[0]), std::max(std::abs(slope[1]), std::abs(slope[2])));
    const Index front = p.z - slopes.plane_in_frame(p.z);
    const Box frame{
        {0, steepness.extent.x}, {0, steepness.extent.y}, {front, front + slopes.depth}};
    const auto steepness_at = [&](int side) {
      const auto place = [&](int axis) {
        const int step = (2 * slope[axis] >= most ? 1 : 0) - (-2 * slope[axis] >= most ? 1 : 0);
        return std::clamp<Index>(p[axis] + Index{side} * step, frame[axis].begin,
                                 frame[axis].end - 1);
      };
      return steepness.row(place(1), place(2))[place(0)];
    };
    return std::max(steepness_at(1), steepness_at(-1)) > weight;
  }
};

// The noise in short stretches of rows, from their second differences.
struct MeasureNoise {
  static constexpr Index stretch = 64;

  View<const float> in;
  const Offset* starts = nullptr;
  Index count = 0, frames = 1;
  float* out = nullptr;  // Frame after frame.

  constexpr Extent extent() const { return {count, frames}; }
  GPUIMG_HOST_DEVICE void operator()(Index i, Index frame, Index /*z*/) const {
    const float* row = in.frame(frame, frames).row(starts[i].y, starts[i].z);
    const Index end = std::min(starts[i].x + stretch, in.extent.x);
    double sum = 0, terms = 0;
    for (Index x = starts[i].x + 2; x < end; ++x) {
      const double bend = double{row[x]} - 2 * double{row[x - 1]} + row[x - 2];
      sum += is_finite(bend) ? bend * bend : 0;
      terms += is_finite(bend) ? 6 : 0;
    }
    out[frame * count + i] = terms > 0 ? static_cast<float>(sqrt(sum / terms)) : 0;
  }
};

struct ScoreVotes {
  View<const Votes> votes;
  double scale = 1;
  View<float> out;

  constexpr Extent extent() const { return out.extent; }
  GPUIMG_HOST_DEVICE void operator()(Index x, Index y, Index z) const {
    out.row(y, z)[x] =
        static_cast<float>(scale * static_cast<double>(static_cast<Index>(votes.row(y, z)[x])));
  }
};

// A step from a voter to a node within its reach.
struct alignas(16) ConeStep {
  std::int32_t x, y, z;
  std::uint16_t direction;
  std::uint16_t share;  // Of the voter's weight, in parts of full_share.
};
inline constexpr int full_share = 256;

// One round on one block. The cone of direction d has steps[members[i]] for i from starts[d] up to
// starts[d + 1], in file order.
struct Ballot {
  View<Voter> voters;
  View<Votes> votes;
  Offset origin;  // Of `voters` in `votes`. What falls outside `votes` is dropped.
  const ConeStep* steps = nullptr;
  Index step_count = 0;
  const std::uint32_t* starts = nullptr;
  const std::uint32_t* members = nullptr;
  Offset reach;
  int exponent_bias = 0;
  int unused_bits = 0;  // So many low bits are 0 in every weight.
  Index directions = 0;
  Index mean_cone = 0;  // In nodes.
  Index frames = 1;     // So many such views follow each other along z, and vote apart.

  constexpr Ballot frame(Index i) const {
    Ballot own = *this;
    own.voters.data += i * voters.extent.z * voters.plane;
    own.votes.data += i * votes.extent.z * votes.plane;
    own.frames = 1;
    return own;
  }

  constexpr Votes weight_of(Voter voter) const {
    const Votes digits = (voter >> direction_bits) % (1U << fraction_bits) + (1U << fraction_bits);
    const int shift = exponent_of(voter) - exponent_bias;
    return shift >= 0 ? digits << shift : digits >> std::min(-shift, 63);
  }
  constexpr Votes* target(Offset from, ConeStep step) const {
    const Offset p{from.x + origin.x + step.x, from.y + origin.y + step.y,
                   from.z + origin.z + step.z};
    const auto within = [](Index at, Index length) {
      return static_cast<std::uint64_t>(at) < static_cast<std::uint64_t>(length);
    };
    const bool inside =
        within(p.x, votes.extent.x) && within(p.y, votes.extent.y) && within(p.z, votes.extent.z);
    return inside ? votes.row(p.y, p.z) + p.x : nullptr;
  }
};

// Each is called with every x, y and z of its extent().
using VoxelStep =
    std::variant<TakeSteepness, ChooseVoters, MeasureNoise, MeasureShapes, ScoreVotes>;

class VotePrimitives {
 public:
  virtual ~VotePrimitives() = default;

  virtual void apply(const VoxelStep& step) = 0;
  // Clears the votes, and adds each voter's weight throughout its cone.
  virtual void cast(const Ballot& ballot) = 0;
  // Turns each voter to the first node of its cone that has most votes.
  virtual void aim(const Ballot& ballot) = 0;
};

}  // namespace gpuimg
