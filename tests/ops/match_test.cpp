#include <algorithm>
#include <random>

#include "core/ops/match/match.hpp"
#include "core/ops/match/primitives.hpp"
#include "tests/catch.hpp"
#include "tests/support.hpp"

namespace gpuimg::test {
namespace {

using Descriptors = std::vector<Descriptor>;

Descriptors random_descriptors(Index count, unsigned seed) {
  std::mt19937 random(seed);
  Descriptors rows(count);
  for (Descriptor& row : rows) std::ranges::generate(row, [&] { return random() % 256; });
  return rows;
}

Descriptor filled_with(std::uint8_t value) {
  Descriptor row;
  row.fill(value);
  return row;
}

TwoNearest by_plain_loops(const Descriptor& a, const Descriptors& b) {
  std::vector<std::pair<int, int>> ranked(2, {TwoNearest::missing, -1});
  for (int row = 0; row < std::ssize(b); ++row) {
    int sum = 0;
    for (int k = 0; k < descriptor_length; ++k) sum += (a[k] - b[row][k]) * (a[k] - b[row][k]);
    ranked.emplace_back(sum, row);
  }
  std::ranges::partial_sort(ranked, ranked.begin() + 2);
  return {ranked[0].second, ranked[0].first, ranked[1].first};
}

struct Uploaded {
  explicit Uploaded(const Descriptors& values)
      : memory(backend().to_back_end(values)), rows(as<Descriptor>(memory), values.size()) {}

  Buffer memory;
  std::span<const Descriptor> rows;
};

void check_two_nearest(const Descriptors& a, const Descriptors& b) {
  const TwoNearest untouched{7, 7, 7};
  const Buffer out = backend().to_back_end(std::vector(a.size() + 1, untouched));
  const Uploaded of_a(a), of_b(b);
  backend().matching().find_two_nearest(
      {{.a = of_a.rows.data(), .count = std::ssize(a), .b = of_b.rows}}, as<TwoNearest>(out));
  const auto found = backend().to_host(as<TwoNearest>(out), std::ssize(a) + 1);
  CHECK(found.back() == untouched);
  for (std::size_t row = 0; row < a.size(); ++row) {
    const TwoNearest ours = found[row], expected = by_plain_loops(a[row], b);
    CAPTURE(row);
    REQUIRE(std::array{ours.index, ours.distance, ours.second_distance} ==
            std::array{expected.index, expected.distance, expected.second_distance});
  }
}

// Of descriptors that lie on a line, at these places.
std::vector<Match> match_places(const std::vector<std::uint8_t>& a,
                                const std::vector<std::uint8_t>& b, const MatchOptions& options) {
  const auto upload_places = [](const std::vector<std::uint8_t>& places) {
    Descriptors rows(places.size());
    for (std::size_t i = 0; i < places.size(); ++i) rows[i].back() = places[i];
    return Uploaded(rows);
  };
  const Uploaded of_a = upload_places(a), of_b = upload_places(b);
  return match_pairs(std::array{ViewPair{{{}, of_a.rows}, {{}, of_b.rows}}}, options, backend())
      .front();
}

}  // namespace

TEST_CASE("the two nearest descriptors are exact at any size", "[backend]") {
  const Index a_count = GENERATE(0, 1, 9, 33, 257), b_count = GENERATE(0, 1, 2, 7, 256, 257, 1031);
  CAPTURE(a_count, b_count);
  check_two_nearest(random_descriptors(a_count, 1), random_descriptors(b_count, 2));
}

TEST_CASE("the two nearest are exact where a GPU block takes several chunks", "[backend]") {
  check_two_nearest(random_descriptors(5, 1), random_descriptors(400'003, 2));
  check_two_nearest(random_descriptors(150'001, 3), random_descriptors(3, 4));
}

TEST_CASE("searches of any size go together, and may pick their rows", "[backend]") {
  const Descriptors a = random_descriptors(700, 1), b = random_descriptors(600, 2);
  const Uploaded of_a(a), of_b(b);
  std::vector<std::int32_t> picked(300);
  std::ranges::generate(picked, [random = std::mt19937(3)]() mutable { return random() % 700; });
  const Buffer rows = backend().to_back_end(picked);
  std::vector<NearestSearch> searches;
  std::vector<TwoNearest> expected;
  const Index count = GENERATE(5, 1500);
  for (Index i = 0; i < count; ++i) {
    const Descriptors some(b.begin(), b.begin() + (i % 50 == 1 ? 600 : i % 7));
    const Index size = i % 3 == 2 ? 0 : 300 - i % 100;
    searches.push_back({of_a.rows.data(), i % 2 == 1 ? as<std::int32_t>(rows) : nullptr, size,
                        of_b.rows.first(some.size()), std::ssize(expected)});
    for (Index row = 0; row < searches.back().count; ++row)
      expected.push_back(by_plain_loops(a[i % 2 == 1 ? picked[row] : row], some));
  }
  const Buffer out = backend().to_back_end(std::vector<TwoNearest>(expected.size(), {7, 7, 7}));
  backend().matching().find_two_nearest(searches, as<TwoNearest>(out));
  CHECK((backend().to_host(as<TwoNearest>(out), std::ssize(expected)) == expected));
}

TEST_CASE("the first of equally near descriptors is the nearest", "[backend]") {
  const Descriptors kinds = random_descriptors(GENERATE(3, 300), 1);
  std::mt19937 random(2);
  Descriptors b(1500);
  std::ranges::generate(b, [&] { return kinds[random() % kinds.size()]; });
  check_two_nearest(kinds, b);
  check_two_nearest(random_descriptors(40, 3), b);
}

TEST_CASE("the largest distances and products do not overflow", "[backend]") {
  const Descriptor black = filled_with(0), white = filled_with(255);
  const Descriptors a{black, white, filled_with(128)};
  check_two_nearest(a, {white});
  check_two_nearest(a, {white, black});
  check_two_nearest(a, Descriptors(259, white));
  check_two_nearest(a, Descriptors(259, black));
}

TEST_CASE("a match is strictly nearer than the ratio allows", "[backend]") {
  CHECK(match_places({0}, {50, 39}, {}) == std::vector<Match>{{0, 1, 39}});
  CHECK(match_places({0}, {5, 4}, {}).empty());
  CHECK(match_places({0}, {5, 4}, {.ratio = 0.800001}).size() == 1);
  CHECK(match_places({9}, {9, 9}, {.ratio = 1}).empty());
  CHECK(match_places({9}, {9}, {}).empty());
  CHECK(match_places({}, {1, 2}, {.cross_check = true}).empty());
}

TEST_CASE("the cross-check keeps only the nearest of several suitors", "[backend]") {
  const std::vector<std::uint8_t> a{13, 11, 9, 200}, b{200, 10};
  CHECK(match_places(a, b, {}).size() == 4);
  CHECK(match_places(a, b, {.cross_check = true}) == std::vector<Match>{{1, 1, 1}, {3, 0, 0}});
}

}  // namespace gpuimg::test
