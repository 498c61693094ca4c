#include <cmath>
#include <numbers>
#include <numeric>

#include "core/ops/votes/cell_threshold.hpp"
#include "core/ops/votes/ivote3.hpp"
#include "tests/catch.hpp"
#include "tests/support.hpp"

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
  const auto operation = make_ivote3({.radius = {radius},
                                      .voters = Voters::all,
                                      .sigma = Lengths{},
                                      .phi = 40,
                                      .d_phi = 12,
                                      .iterations = 3});
  Chain chain(*operation, image);
  const auto votes_of = [&](Index round) {
    return chain.side_image({0, Side::votes_of_round, round});
  };
  const std::vector<Image> expected = vote_plainly(image, radius, {40, 28, 16});
  const double scale = dot(votes_of(0), expected[0]) / dot(expected[0], expected[0]);
  for (Index round = 0; round < 3; ++round) {
    CAPTURE(extent, round);
    Image error = votes_of(round);
    for (std::size_t i = 0; i < error.values.size(); ++i)
      error.values[i] = error.values[i] / scale - expected[round].values[i];
    // Directions are rounded by up to 4°, which moves a few voxels at a cone's rim in or out.
    CHECK(std::sqrt(dot(error, error) / dot(expected[round], expected[round])) < 0.1);
  }
}

TEST_CASE("blocks change no vote and no centre", "[backend]") {
  const Extent extent = GENERATE(Extent{45, 38, 31}, Extent{70, 150, 1});
  const Vector3 radius = extent.z > 1 ? Vector3{6, 5, 3} : Vector3{9, 12, 1};
  const double z = extent.z > 1 ? 1 : 0;
  Image image = noisy_balls(extent, radius, {{10, 12, 8 * z}, {34, 30, 22 * z}}, 20);
  image.at(10, 12, extent.z > 1 ? 8 : 0) = NAN;
  const auto detector = make_ivote3({.radius = {radius}, .subvoxel = true});
  Chain whole(*detector, image);
  const Points expected = whole.points();
  REQUIRE(expected.size() == 2);
  const Image votes = whole.side_image({0, Side::votes});
  for (const bool spills : {false, true}) {
    for (const Extent block : {Extent{0, 19, 16}, Extent{23, 80, 0}}) {
      CAPTURE(spills, block);
      Chain chain(*detector, image, block, spills);
      CHECK(chain.points() == expected);
      CHECK(max_abs_difference(chain.side_image({0, Side::votes}), votes) == 0);
    }
  }
}

TEST_CASE("blocks go again where a later one changes the noise or the votes' scale", "[backend]") {
  const Extent extent{900, 60};
  const bool has_outlier = GENERATE(false, true);
  Image image = noisy_balls(extent, {4, 4, 1}, {{30, 30, 0}, {500, 20, 0}, {860, 40, 0}}, 2);
  const Image noise = random_image(extent, 3);
  for (Index i = 0; i < extent.voxels(); ++i)
    image.values[i] += i % extent.x < 300 ? std::round(60 * noise.values[i]) : 0;
  if (has_outlier) image.at(880, 5) = 1e13F;
  const auto detector = make_ivote3({.radius = {{4, 4, 1}}});
  const Points expected = Chain(*detector, image).points();
  REQUIRE(!expected.empty());
  CHECK(Chain(*detector, image, {100, 0, 0}).points() == expected);
}

TEST_CASE("the automatic threshold drops texture, keeps dim cells, and overlooks specks") {
  const auto scores_from = [](Index count, float low, float high) {
    std::vector<double> values = random_image({count}, 1, low, high).values;
    std::ranges::sort(values, std::greater{});
    return values;
  };
  // Hot pixels are told by their width, and a few grains of dirt by their rarity.
  const auto [specks, width] = GENERATE(table<int, float>({{0, 1}, {3, 1}, {12, 1}, {200, 0.1F}}));
  std::vector<float> scores(specks, 5000);
  std::vector<CellShape> shapes(specks, {.width = width});
  const bool has_texture = GENERATE(false, true);
  std::ranges::copy(scores_from(60, has_texture ? 60 : 20, 150), std::back_inserter(scores));
  shapes.resize(scores.size());
  if (has_texture) std::ranges::copy(scores_from(900, 1, 15), std::back_inserter(scores));
  shapes.resize(scores.size(), {.roundness = 0.4F});
  std::string said;
  const double threshold =
      cell_threshold(scores, shapes, 1, [&](const std::string& text) { said += text; });
  CAPTURE(specks, has_texture);
  CHECK(std::ranges::count_if(scores, [&](float score) { return score > threshold; }) ==
        60 + specks);
  CHECK(said.find("no cells") == std::string::npos);
}

}  // namespace gpuimg::test
