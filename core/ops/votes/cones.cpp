#include "core/ops/votes/cones.hpp"

#include <numbers>
#include <numeric>

#include "core/base/error.hpp"
#include "core/base/parallel.hpp"

namespace gpuimg {
namespace {

constexpr double most_members = 1 << 27, most_steps = 1 << 22;

Float3 unit(Float3 v) {
  const float length = std::hypot(v[0], v[1], v[2]);
  return {v[0] / length, v[1] / length, v[2] / length};
}

double radians(double degrees) { return degrees * std::numbers::pi / 180; }

void require_affordable(const VoteShape& shape, Compass compass) {
  const bool is_flat = compass.up == 0;
  double steps = is_flat ? std::numbers::pi / 4 : std::numbers::pi / 6, share = 0;
  for (const double reach : shape.reach) steps *= 2 * reach + 1;
  for (const double angle : shape.half_angles) {
    share += is_flat ? angle / 180 : (1 - std::cos(radians(angle))) / 2;
  }
  if (steps <= most_steps && steps * share * compass.count() <= most_members) return;
  throw Error(std::string("the table of cones would take over 512 MiB; ") +
              (shape.edges_only ? "give" : "use --voters edges, or give") +
              " a smaller --reach, --phi or --iterations");
}

// `headings` gets each step's unit vector, in which every axis is divided by the cells' radius.
std::vector<ConeStep> list_steps(const VoteShape& shape, Compass compass, Offset reach,
                                 std::vector<Float3>& headings) {
  std::vector<ConeStep> steps;
  const Extent box{2 * reach.x + 1, 2 * reach.y + 1, 2 * reach.z + 1};
  for (Index i = 0; i < box.voxels(); ++i) {
    Offset step = voxel_at(i, box);
    double squared = 0;
    Float3 heading{};
    for (int axis = 0; axis < 3; ++axis) {
      const auto length = static_cast<double>(step[axis] -= reach[axis]);
      if (length == 0) continue;
      squared += std::pow(length / shape.reach[axis], 2);
      heading[axis] = static_cast<float>(length / shape.radius[axis]);
    }
    if (squared == 0 || squared > 1 + 1e-9) continue;
    headings.push_back(unit(heading));
    steps.push_back(
        {static_cast<std::int32_t>(step.x), static_cast<std::int32_t>(step.y),
         static_cast<std::int32_t>(step.z), static_cast<std::uint16_t>(compass.nearest(heading)),
         static_cast<std::uint16_t>(std::lround(full_share * (1 - shape.fading * squared)))});
  }
  return steps;
}

}  // namespace

Cones::Cones(const VoteShape& shape)
    : compass(shape.radius[2] == 0 ? Compass{40, 0} : Compass{10, 10}) {
  require_affordable(shape, compass);
  for (int axis = 0; axis < 3; ++axis) reach[axis] = static_cast<Index>(shape.reach[axis] + 1e-9);
  std::vector<Float3> headings;
  steps = list_steps(shape, compass, reach, headings);
  if (steps.empty())
    throw Error("the votes would not reach the next voxel; give a larger --radius or --reach");

  const Index directions = compass.count(), rounds = std::ssize(shape.half_angles);
  std::vector<std::vector<std::uint32_t>> cones(rounds * directions);
  parallel_ranges(directions, std::ssize(steps), [&](Range part) {
    std::vector<std::uint32_t> all(steps.size());
    std::iota(all.begin(), all.end(), 0);
    for (Index direction = part.begin; direction < part.end; ++direction) {
      const Float3 axis = unit(compass.vector(static_cast<int>(direction)));
      const std::vector<std::uint32_t>* wider = &all;
      for (Index round = 0; round < rounds; ++round) {
        const double least = std::cos(radians(shape.half_angles[round])) - 1e-6;
        auto& cone = cones[round * directions + direction];
        // However narrow the cone, it holds the node that a voter has turned to.
        std::ranges::copy_if(*wider, std::back_inserter(cone), [&](std::uint32_t i) {
          const Float3& h = headings[i];
          return h[0] * axis[0] + h[1] * axis[1] + h[2] * axis[2] >= least ||
                 steps[i].direction == direction;
        });
        wider = &cone;
      }
    }
  });
  starts.push_back(0);
  for (auto& cone : cones) {
    members.insert(members.end(), cone.begin(), cone.end());
    starts.push_back(static_cast<std::uint32_t>(members.size()));
    cone = std::vector<std::uint32_t>();
  }
}

}  // namespace gpuimg
