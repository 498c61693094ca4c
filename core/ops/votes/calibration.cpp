#include "core/ops/votes/calibration.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "core/backend/resampler.hpp"
#include "core/base/error.hpp"
#include "core/ops/votes/voting.hpp"

namespace gpuimg {
namespace {

constexpr Vector3 same_grid{1, 1, 1};

double most_votes(Backend& backend, const VoteShape& shape, Voting& voting,
                  const std::vector<float>& image, Extent extent) {
  const Box all = Box::whole(extent);
  std::uint32_t* flag = &voting.start_census()->saw_non_finite;
  const Buffer stored = backend.to_back_end(image);
  const Pixels dense =
      Pixels::dense(stored.get(), PixelType::f32, ChannelLayout::planar, extent, 1);
  const Volume padded = backend.make_volume(extent);
  backend.unpack(dense, 0, padded.view);
  const Volume blurred =
      Resampler(backend, extent, extent, same_grid, shape.sigma).run(padded.view, all, all, flag);
  const Grid<Voter> voters(backend.memory(), extent);
  voting.choose_voters({blurred.view, all}, false, {voters.view, all});
  const Census census = voting.census();
  voting.scale_to(census.heaviest, ~census.lightest_inverted);
  const Buffer room = backend.memory().allocate(votes_bytes(extent));
  Nodes<Votes> votes;
  for (Index round = 0; round < voting.rounds(); ++round) {
    if (round > 0) voting.aim(round - 1, {voters.view, all}, votes);
    votes = voting.cast(round, {voters.view, all}, all, room);
  }
  const Volume smooth = Resampler(backend, extent, extent, same_grid, shape.smoothing)
                            .run(voting.scores(votes.view, 1).view, all, all, flag);
  backend.pack(smooth.view, dense, 0);
  return std::ranges::max(backend.to_host(as<float>(stored), extent.voxels()));
}

// Its edge is as soft as one node is wide.
std::vector<float> draw_ball(Vector3 radius, Extent extent, Vector3 centre) {
  std::vector<float> image(extent.voxels());
  for (Index i = 0; i < extent.voxels(); ++i) {
    const Offset p = voxel_at(i, extent);
    double squared = 1e-12, slope_squared = 1e-12;
    for (int axis = 0; axis < 3; ++axis) {
      if (radius[axis] == 0) continue;
      const double u = (static_cast<double>(p[axis]) - centre[axis]) / radius[axis];
      squared += u * u;
      slope_squared += u * u / (radius[axis] * radius[axis]);
    }
    const double depth = (1 - std::sqrt(squared)) * std::sqrt(squared / slope_squared);
    image[i] = static_cast<float>(std::clamp(depth + 0.5, 0.0, 1.0));
  }
  return image;
}

double votes_for_ball(Backend& backend, const VoteShape& shape, Voting& voting) {
  Extent extent;
  for (int axis = 0; axis < 3; ++axis) {
    if (shape.radius[axis] == 0) continue;
    extent[axis] =
        2 * std::llround(shape.radius[axis] + 3 * std::min(shape.sigma[axis], shape.radius[axis])) +
        5;
  }
  // The score varies with where the centre lies between the nodes.
  constexpr std::array<Vector3, 4> phases{
      {{0.06, 0.31, 0.19}, {0.19, 0.06, 0.44}, {0.31, 0.44, 0.06}, {0.44, 0.19, 0.31}}};
  double sum = 0;
  for (Vector3 centre : phases) {
    for (int axis = 0; axis < 3; ++axis) centre[axis] += static_cast<double>(extent[axis] - 1) / 2;
    sum += most_votes(backend, shape, voting, draw_ball(shape.radius, extent, centre), extent);
  }
  return sum / phases.size();
}

double votes_for_noise(Backend& backend, const VoteShape& shape, Voting& voting) {
  // Some two hundred peaks, unless the cells are large and every voxel votes.
  const bool is_flat = std::ranges::count(shape.radius, 0.0) > 0;
  Extent extent;
  for (int axis = 0; axis < 3; ++axis) {
    if (shape.radius[axis] == 0) continue;
    const double radius = std::max(shape.radius[axis], 1.0);
    extent[axis] =
        std::llround(is_flat ? std::min(30 * radius, 512.0) : std::min(12 * radius, 64.0));
  }
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): the same on every run.
  std::vector<float> image(extent.voxels());
  for (float& value : image) value = static_cast<float>(std::sqrt(12) * std::ldexp(random(), -32));
  return most_votes(backend, shape, voting, image, extent) /
         Resampler(backend, extent, extent, same_grid, shape.sigma).noise_gain();
}

}  // namespace

void VoteModel::calibrate(Backend& backend, bool with_noise) {
  const std::scoped_lock lock(mutex_);
  if (ball_votes > 0) return;
  Voting voting(backend, shape, cones);
  const double ball = votes_for_ball(backend, shape, voting);
  if (!(ball > 0))
    throw Error(
        "with these settings even a perfect cell gets no votes; give a larger --radius or a "
        "smaller --sigma");
  if (with_noise) noise_votes = votes_for_noise(backend, shape, voting);
  ball_votes = ball;
}

}  // namespace gpuimg
