#include "core/ops/ivote3.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/ops/cell_threshold.hpp"
#include "tests/catch.hpp"
#include "tests/test_frame.hpp"

namespace gpuimg::test {
namespace {

Image noisy_balls(Extent extent, Vector3 radius, const std::vector<Vector3>& centres, float noise) {
  Image image = random_image(extent, 3, -noise, noise);
  for (Index i = 0; i < extent.voxels(); ++i) {
    const Offset p = voxel_at(i, extent);
    for (const Vector3& centre : centres) {
      const auto along = [&](int axis) {
        return (static_cast<double>(p[axis]) - centre[axis]) / radius[axis];
      };
      const double distance = std::hypot(along(0), along(1), along(2));
      image.values[i] =
          static_cast<float>(image.values[i] + 100 / (1 + std::exp(8 * (distance - 1))));
    }
  }
  return image;
}

Vector3 gradient_at(const Image& image, Offset p) {
  Vector3 gradient{};
  for (int axis = 0; axis < 3; ++axis) {
    Offset a = p, b = p;
    a[axis] = std::max<Index>(p[axis] - 1, 0);
    b[axis] = std::min(p[axis] + 1, image.extent[axis] - 1);
    if (a == b) continue;
    gradient[axis] = (image.at(b.x, b.y, b.z) - image.at(a.x, a.y, a.z)) /
                     static_cast<double>(b[axis] - a[axis]);
  }
  return gradient;
}

// Every voxel tests every voxel of its box against its cone, with exact directions and no blur.
std::vector<Image> vote_plainly(const Image& image, Vector3 radius,
                                const std::vector<double>& half_angles) {
  const Extent extent = image.extent;
  std::vector<Vector3> aims(extent.voxels());
  std::vector<double> weights(extent.voxels());
  for (Index i = 0; i < extent.voxels(); ++i) {
    const Vector3 g = gradient_at(image, voxel_at(i, extent));
    aims[i] = {g[0] * radius[0], g[1] * radius[1], g[2] * radius[2]};
    weights[i] = std::hypot(aims[i][0], aims[i][1], aims[i][2]);
  }
  const Offset reach{std::lround(1.5 * radius[0]), std::lround(1.5 * radius[1]),
                     extent.z > 1 ? std::lround(1.5 * radius[2]) : 0};
  const Extent box{2 * reach.x + 1, 2 * reach.y + 1, 2 * reach.z + 1};
  const auto for_each_in_cone = [&](Index voter, double degrees, const auto& visit) {
    const Vector3 aim = aims[voter];
    const double least =
        std::cos(degrees * std::numbers::pi / 180) * std::hypot(aim[0], aim[1], aim[2]);
    const Offset p = voxel_at(voter, extent);
    for (Index i = 0; i < box.voxels(); ++i) {
      Offset q = voxel_at(i, box);
      Vector3 step{};
      bool inside = true;
      for (int axis = 0; axis < 3; ++axis) {
        step[axis] = static_cast<double>(q[axis] - reach[axis]) / radius[axis];
        q[axis] += p[axis] - reach[axis];
        inside = inside && q[axis] >= 0 && q[axis] < extent[axis];
      }
      const double length =
          std::sqrt(std::inner_product(step.begin(), step.end(), step.begin(), 0.0));
      if (inside && length > 0 && length <= 1.5 &&
          std::inner_product(step.begin(), step.end(), aim.begin(), 0.0) >= least * length) {
        visit(q, step);
      }
    }
  };
  std::vector<Image> rounds;
  for (const double degrees : half_angles) {
    Image& votes = rounds.emplace_back(Image{extent});
    for (Index i = 0; i < extent.voxels(); ++i) {
      for_each_in_cone(i, degrees,
                       [&](Offset q, Vector3) { votes.at(q.x, q.y, q.z) += weights[i]; });
    }
    for (Index i = 0; i < extent.voxels(); ++i) {
      double most = 0;
      for_each_in_cone(i, degrees, [&](Offset q, Vector3 step) {
        if (votes.at(q.x, q.y, q.z) <= most) return;
        most = votes.at(q.x, q.y, q.z);
        aims[i] = step;
      });
    }
  }
  return rounds;
}

double dot(const Image& a, const Image& b) {
  return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

}  // namespace

TEST_CASE("with every voxel voting, each round matches a plain loop", "[backend]") {
  const Extent extent = GENERATE(Extent{27, 20, 13}, Extent{70, 40, 1});
  const Vector3 radius = extent.z > 1 ? Vector3{4, 4, 2.5} : Vector3{8, 6, 1};
  const double z = extent.z > 1 ? 6 : 0;
  const Image image = noisy_balls(extent, radius, {{7, 8, z}, {24, 14, z}}, 2);
  TestFrame frame(image);
  for (Index round = 0; round < 3; ++round) frame.ask_for(votes_of_round(round));
  frame.search(*make_ivote3({.radius = {radius},
                             .voters = Voters::all,
                             .sigma = Lengths{},
                             .phi = 40,
                             .d_phi = 12,
                             .iterations = 3}));
  const std::vector<Image> expected = vote_plainly(image, radius, {40, 28, 16});
  const double scale =
      dot(frame.side(votes_of_round(0)), expected[0]) / dot(expected[0], expected[0]);
  for (Index round = 0; round < 3; ++round) {
    CAPTURE(extent, round);
    Image error = frame.side(votes_of_round(round));
    for (std::size_t i = 0; i < error.values.size(); ++i)
      error.values[i] = error.values[i] / scale - expected[round].values[i];
    // Directions are rounded by up to 4°, which moves a few voxels at a cone's rim in or out.
    CHECK(std::sqrt(dot(error, error) / dot(expected[round], expected[round])) < 0.1);
  }
}

TEST_CASE("slabs change no vote and no centre", "[backend]") {
  const Extent extent = GENERATE(Extent{45, 38, 31}, Extent{70, 150, 1});
  const Vector3 radius = extent.z > 1 ? Vector3{6, 5, 3} : Vector3{9, 12, 1};
  const double z = extent.z > 1 ? 1 : 0;
  Image image = noisy_balls(extent, radius, {{10, 12, 8 * z}, {34, 30, 22 * z}}, 20);
  image.at(10, 12, extent.z > 1 ? 8 : 0) = NAN;
  const auto detector = make_ivote3({.radius = {radius}, .subvoxel = true});
  TestFrame whole(image);
  whole.ask_for(last_votes);
  const Points expected = whole.search(*detector);
  REQUIRE(expected.size() == 2);
  for (const Index rows : {extent.z > 1 ? 4 * extent.y : 50, Index{19}}) {
    TestFrame cut(image, rows);
    cut.ask_for(last_votes);
    CHECK(cut.search(*detector) == expected);
    CHECK(max_abs_difference(cut.side(last_votes), whole.side(last_votes)) == 0);
  }
}

TEST_CASE("the automatic threshold drops texture, keeps dim cells, and overlooks specks") {
  const auto count_above = [](std::vector<float> scores, int specks) {
    scores.insert(scores.end(), specks, 5000);
    std::ranges::sort(scores, std::greater{});
    const double threshold = cell_threshold(scores, 1);
    return std::ranges::count_if(scores, [&](float score) { return score > threshold; }) - specks;
  };
  const auto scores_from = [](Index count, float low, float high) {
    const std::vector<double> values = random_image({count}, 1, low, high).values;
    return std::vector<float>(values.begin(), values.end());
  };
  const int specks = GENERATE(0, 3, 15);
  std::vector<float> tissue = scores_from(900, 1, 15);
  std::ranges::copy(scores_from(60, 60, 100), std::back_inserter(tissue));
  CHECK(count_above(tissue, specks) == 60);
  CHECK(count_above(scores_from(60, 20, 150), specks) == 60);
}

}  // namespace gpuimg::test
