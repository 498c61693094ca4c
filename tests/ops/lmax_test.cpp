#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "core/ops/peaks/lmax.hpp"
#include "core/ops/peaks/peak_steps.hpp"
#include "tests/catch.hpp"
#include "tests/support.hpp"

namespace gpuimg::test {
namespace {

template <class Visit>
void for_each_in_box(Extent extent, Offset p, Offset radius, Visit visit) {
  for (Index z = std::max<Index>(p.z - radius.z, 0); z <= std::min(p.z + radius.z, extent.z - 1);
       ++z) {
    for (Index y = std::max<Index>(p.y - radius.y, 0); y <= std::min(p.y + radius.y, extent.y - 1);
         ++y) {
      for (Index x = std::max<Index>(p.x - radius.x, 0);
           x <= std::min(p.x + radius.x, extent.x - 1); ++x) {
        visit((z * extent.y + y) * extent.x + x);
      }
    }
  }
}

// The definition, word for word: flood each plateau, and look at every member's whole box.
Points peaks_by_definition(const Image& image, Offset radius, double threshold, bool subvoxel) {
  const Offset touch{std::min<Index>(radius.x, 1), std::min<Index>(radius.y, 1),
                     std::min<Index>(radius.z, 1)};
  std::vector<bool> seen(image.values.size());
  std::vector<Offset> kept;
  Points points;
  for (Index first = 0; first < image.extent.voxels(); ++first) {
    const double value = image.values[first];
    if (seen[first] || !(value > threshold)) continue;
    std::vector<Index> members{first};
    seen[first] = true;
    bool touches_smaller = false, is_beaten = false;
    Vector3 sum{};
    for (std::size_t i = 0; i < members.size(); ++i) {
      const Offset p = voxel_at(members[i], image.extent);
      for (int axis = 0; axis < 3; ++axis) sum[axis] += static_cast<double>(p[axis]);
      for_each_in_box(image.extent, p, touch, [&](Index other) {
        touches_smaller |= image.values[other] < value;
        is_beaten |= image.values[other] > value;
        if (image.values[other] != value || seen[other]) return;
        seen[other] = true;
        members.push_back(other);
      });
      if (is_beaten) continue;
      for_each_in_box(image.extent, p, radius,
                      [&](Index other) { is_beaten |= image.values[other] > value; });
    }
    const Offset p = voxel_at(first, image.extent);
    const auto shares_box = [&](Offset q) {
      return std::abs(p.x - q.x) <= radius.x && std::abs(p.y - q.y) <= radius.y &&
             std::abs(p.z - q.z) <= radius.z;
    };
    if (is_beaten || !touches_smaller || std::ranges::any_of(kept, shares_box)) continue;
    kept.push_back(p);
    Vector3 at{};
    for (int axis = 0; axis < 3; ++axis) {
      at[axis] =
          subvoxel ? sum[axis] / static_cast<double>(members.size()) : static_cast<double>(p[axis]);
      if (!subvoxel || members.size() > 1 || radius[axis] == 0 || p[axis] == 0 ||
          p[axis] + 1 == image.extent[axis]) {
        continue;
      }
      const Index stride = axis == 0   ? 1
                           : axis == 1 ? image.extent.x
                                       : image.extent.x * image.extent.y;
      const double before = image.values[first - stride], after = image.values[first + stride];
      const double shift = (before - after) / (2 * (before - 2 * value + after));
      if (std::isfinite(shift)) at[axis] += shift;
    }
    points.push_back({at[0], at[1], at[2], static_cast<float>(value)});
  }
  std::ranges::stable_sort(points, std::greater{}, &Point::score);
  return points;
}

// Few levels make plateaus; boxes of one value make large ones, with rims of every kind.
Image awkward_image(Extent extent, std::mt19937& random) {
  Image image = random_image(extent, random());
  const double levels = std::array{0, 0, 1, 3, 40}[random() % 5];
  for (double& value : image.values) {
    if (levels > 0) value = std::floor(value * levels);
  }
  const auto below = [&](Index end) { return static_cast<Index>(random() % end); };
  for (Index boxes = below(4); boxes > 0; --boxes) {
    const double value = std::array<double, 5>{-50, 0, 50, 50, NAN}[random() % 5];
    for_each_in_box(extent, voxel_at(below(extent.voxels()), extent),
                    {below(90), below(6), below(4)}, [&](Index i) { image.values[i] = value; });
  }
  for (Index specks = below(6); specks > 0; --specks) {
    image.values[below(extent.voxels())] =
        std::array<double, 4>{NAN, INFINITY, -INFINITY, 51}[random() % 4];
  }
  // Twins that touch across two planes; next to some, a greater voxel spoils both.
  const Index plane = extent.x * extent.y;
  for (Index twins = extent.z > 3 ? below(8) : 0; twins > 0; --twins) {
    const Index first = plane + below(extent.voxels() - 3 * plane);
    const Index second = first + plane + (below(3) - 1) * extent.x;
    image.values[first] = image.values[second] = random() % 4 == 0 ? INFINITY : 60;
    if (random() % 2 == 0) image.values[first + (random() % 2 == 0 ? -plane : 2 * plane)] = 61;
  }
  for (double& value : image.values) {
    if (value == 0 && random() % 2 == 0) value = -0.0;
  }
  return image;
}

void require_same(const Points& found, const Points& expected) {
  REQUIRE(found.size() == expected.size());
  std::size_t same = 0;
  // Sub-voxel shifts are floats, and at most a few hundred.
  while (same < found.size() && found[same].score == expected[same].score &&
         std::hypot(found[same].x - expected[same].x, found[same].y - expected[same].y,
                    found[same].z - expected[same].z) < 1e-4) {
    ++same;
  }
  REQUIRE(same == found.size());
}

Lengths lengths_of(Offset radius) {
  return {{static_cast<double>(radius.x), static_cast<double>(radius.y),
           static_cast<double>(radius.z)}};
}

}  // namespace

TEST_CASE("lmax follows its definition, whole and in blocks", "[backend]") {
  const unsigned seed = GENERATE(range(0U, 240U));
  std::mt19937 random(seed);
  const Extent extent = std::array<Extent, 10>{{{1, 9, 7},
                                                {300, 1, 1},
                                                {33, 40, 1},
                                                {129, 21, 1},
                                                {131, 9, 6},
                                                {64, 18, 11},
                                                {7, 5, 70},
                                                {1100, 4, 3},
                                                {132, 9, 7},
                                                {256, 5, 6}}}[seed % 10];
  const Offset radius = std::array<Offset, 10>{{{1, 1, 1},
                                                {1, 1, 1},
                                                {2, 2, 2},
                                                {5, 5, 1},
                                                {0, 1, 1},
                                                {1, 0, 3},
                                                {3, 1, 0},
                                                {0, 0, 2},
                                                {14, 6, 5},
                                                {70, 2, 2}}}[random() % 10];
  const bool minima = random() % 3 == 0, subvoxel = random() % 2 == 0;
  const double threshold = random() % 3 == 0 ? 0 : -INFINITY;
  CAPTURE(seed, extent, radius.x, radius.y, radius.z, minima, subvoxel, threshold);
  Image image = awkward_image(extent, random);
  Points expected = peaks_by_definition(image, radius, threshold, subvoxel);
  LmaxOptions options{.radius = lengths_of(radius), .minima = minima, .subvoxel = subvoxel};
  if (threshold == 0) options.threshold = 0;
  if (minima) {
    for (double& value : image.values) value = -value;
    for (Point& point : expected) point.score = -point.score;
  }
  if (random() % 3 == 0) {
    options.max_count = 1 + static_cast<int>(random() % 9);
    expected.resize(std::min<std::size_t>(expected.size(), options.max_count));
  }
  const Extent box{1 + static_cast<Index>(random() % extent.x), 4, 3};
  for (const Extent block : {extent, Extent{0, 0, 2}, Extent{0, 3, 1},
                             Extent{std::max(box.x, extent.x / 5), box.y, box.z}}) {
    CAPTURE(block, options.max_count);
    require_same(Chain(*make_lmax(options), image, block).points(), expected);
  }
}

TEST_CASE("rare equals in the next plane are seen, at any depth and across strips", "[backend]") {
  const Extent extent = GENERATE(Extent{4, 2, 1 << 18}, Extent{260, 9, 900});
  std::mt19937 random(7);
  Image image = random_image(extent, 8, 0, 1);
  const auto near = [&](Index at, Index end) {
    return std::clamp<Index>(at + static_cast<Index>(random() % 3) - 1, 0, end - 1);
  };
  for (Index z = 0; z + 2 < extent.z; z += extent.z / 1000 + 5) {
    const Index x = near(128 * static_cast<Index>(random() % 3), extent.x);
    const auto y = static_cast<Index>(random() % extent.y);
    image.at(x, y, z) = image.at(near(x, extent.x), near(y, extent.y), z + 1) = 2;
    if (random() % 2 == 0) image.at(x, y, z + 2) = 3;
  }
  require_same(Chain(*make_lmax({.threshold = 1.5}), image).points(),
               peaks_by_definition(image, {1, 1, 1}, 1.5, false));
}

TEST_CASE("a ridge is spoilt from beside any of its voxels", "[backend]") {
  const Index radius = GENERATE(1, 3);
  for (Index x = 2; x < 70; ++x) {
    CAPTURE(radius, x);
    // A stub of the ridge's own value leads to a greater voxel, or else a gap lies before it.
    for (const double stub : {5, 0}) {
      Image image{{72, 9, 1}};
      for (Index along = 2; along < 70; ++along) image.at(along, 3) = 5;
      image.at(x, 4) = stub;
      image.at(x, 5) = 6;
      require_same(Chain(*make_lmax({.radius = lengths_of({radius, radius, 0})}), image).points(),
                   peaks_by_definition(image, {radius, radius, 0}, -INFINITY, false));
    }
  }
}

TEST_CASE("crowded equal peaks are thinned in file order", "[backend]") {
  const Index radius = GENERATE(2, 6, 40);
  Image image = random_image({150, 90, 40}, 9, 0, 1.03F);
  for (double& value : image.values) value = std::floor(value);
  // No box holds a greater voxel, so the plateaus are those of the quicker radius.
  Points expected;
  for (const Point& p : peaks_by_definition(image, {1, 1, 1}, -INFINITY, false)) {
    const auto shares_box = [&](const Point& q) {
      return std::max({std::abs(p.x - q.x), std::abs(p.y - q.y), std::abs(p.z - q.z)}) <=
             real(radius);
    };
    if (std::ranges::none_of(expected, shares_box)) expected.push_back(p);
  }
  require_same(Chain(*make_lmax({.radius = lengths_of({radius, radius, radius})}), image).points(),
               expected);
}

TEST_CASE("thinning gives the same peaks in whatever order the threads run") {
  const Extent extent{40, 30, 20};
  const Offset radius{4, 2, 3};
  std::mt19937 random(3);
  std::vector<SortKey> keys;
  std::vector<Fate> expected;
  std::vector<bool> is_covered(extent.voxels());
  for (Index voxel = 0; voxel < extent.voxels(); voxel += 1 + static_cast<Index>(random() % 40)) {
    keys.push_back(voxel);
    expected.push_back(is_covered[voxel] ? Fate::dropped : Fate::kept);
    if (is_covered[voxel]) continue;
    for_each_in_box(extent, voxel_at(voxel, extent), radius,
                    [&](Index i) { is_covered[i] = true; });
  }
  std::vector<Fate> fates(keys.size());
  std::vector<std::uint32_t> awaited(keys.size());
  std::uint32_t has_waited = 1;
  ThinPeaks thin{keys.data(), 0, extent, radius, fates.data(), awaited.data(), true, &has_waited};
  int rounds = 0;
  for (; std::exchange(has_waited, 0) != 0; thin.is_first_round = false, ++rounds) {
    for (Index i = std::ssize(keys) - 1; i >= 0; --i) thin(i);
  }
  CHECK(rounds > 4);
  CHECK((fates == expected));
}

TEST_CASE("plateaus stay whole when there are too many runs to keep", "[backend]") {
  Image image = random_image({300, 60, 40}, 5, 0, 1.12F);
  for (double& value : image.values) value = std::floor(value);
  require_same(Chain(*make_lmax({.subvoxel = true}), image).points(),
               peaks_by_definition(image, {1, 1, 1}, -INFINITY, true));
}

}  // namespace gpuimg::test
