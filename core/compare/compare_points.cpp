#include "core/compare/compare_points.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <compare>
#include <tuple>
#include <utility>

#include "core/base/error.hpp"
#include "core/compare/compare_images.hpp"
#include "core/compare/match_points.hpp"
#include "core/io/tables/point_table_read.hpp"

namespace gpuimg {
namespace {

PointTable read_table(const std::string& path, const Warn& warn) {
  return blaming(path, [&] {
    return read_point_table(path, [&](const std::string& text) { warn(path + ": " + text); });
  });
}

bool is_flat(const PointTable& table) {
  return std::ranges::all_of(table.points, [](const Point& point) { return point.z == 0; });
}

// napari's third axis is time where the other table is of a picture with frames.
void settle_third_axis(PointTable& table, const PointTable& other) {
  const auto has_frame_as_z = [](const Point& point) {
    return point.z == std::floor(point.z) && std::abs(point.z) < 0x1p53;
  };
  if (!table.z_may_be_frame || !other.has_frames || !is_flat(other) ||
      !std::ranges::all_of(table.points, has_frame_as_z)) {
    return;
  }
  for (Point& point : table.points) point.frame = static_cast<Index>(std::exchange(point.z, 0));
}

std::string describe_matches(Index matched, Index found, Index expected) {
  // Where there is nothing to get wrong, the share is whole.
  const auto share = [](Index part, Index all) {
    return all == 0 ? 1 : static_cast<double>(part) / static_cast<double>(all);
  };
  return fmt::format(
      "matched {} of {} found and {} expected; precision {:.4f}, recall {:.4f}, F1 {:.4f}", matched,
      found, expected, share(matched, found), share(matched, expected),
      share(2 * matched, found + expected));
}

// Both hold the same positions.
Comparison compare_scores(Points a, Points b, Tolerance tolerance) {
  const auto is_before = [](const Point& p, const Point& q) {
    const auto order = std::tie(p.frame, p.z, p.y, p.x) <=> std::tie(q.frame, q.z, q.y, q.x);
    return order == 0 ? std::is_lt(std::weak_order(p.score, q.score)) : std::is_lt(order);
  };
  std::ranges::sort(a, is_before);
  std::ranges::sort(b, is_before);
  Index beyond_tolerance = 0;
  double largest = 0;
  std::size_t worst = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const auto gap = difference<double>(a[i].score, b[i].score);
    if (!tolerance.allows<double>(gap, b[i].score)) ++beyond_tolerance;
    if (gap <= largest) continue;
    largest = gap;
    worst = i;
  }
  if (largest == 0) return {true, "the scores are identical"};
  const Point& point = a[worst];
  return {beyond_tolerance == 0,
          fmt::format("largest difference of scores {:.9g} at x,y,z = {},{},{}{} ({} against {}); "
                      "{} of {} scores are beyond the tolerance",
                      largest, point.x, point.y, point.z,
                      point.frame > 0 ? fmt::format(", frame {}", point.frame) : "", point.score,
                      b[worst].score, beyond_tolerance, a.size())};
}

}  // namespace

Comparison compare_points(const std::string& a, const std::string& b,
                          const std::optional<Vector3>& distance, Tolerance tolerance,
                          const Warn& warn) {
  PointTable found = read_table(a, warn), expected = read_table(b, warn);
  settle_third_axis(found, expected);
  settle_third_axis(expected, found);
  if (!found.has_z && !is_flat(expected)) warn(a + ": it has no z column, so z is taken as 0");
  if (!expected.has_z && !is_flat(found)) warn(b + ": it has no z column, so z is taken as 0");

  const Index in_a = std::ssize(found.points), in_b = std::ssize(expected.points);
  const Index matched = count_matches(found.points, expected.points, distance.value_or(Vector3{}));
  const bool all_matched = matched == in_a && matched == in_b;
  const std::string summary = describe_matches(matched, in_a, in_b);
  if (distance) return {all_matched, summary};
  if (!all_matched) return {false, summary + "; --distance lets positions differ"};
  if (!found.has_scores || !expected.has_scores) return {true, summary + "; no scores to compare"};
  const Comparison scores =
      compare_scores(std::move(found.points), std::move(expected.points), tolerance);
  return {scores.agree, summary + "; " + scores.summary};
}

}  // namespace gpuimg
