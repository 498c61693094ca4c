#include "core/compare/compare_features.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>

#include "core/base/error.hpp"
#include "core/io/features/feature_files.hpp"

namespace gpuimg {
namespace {

constexpr Vector3 default_distance{0.1, 0.1, 0};
constexpr double size_tolerance = 0.01, angle_tolerance = std::numbers::pi / 180;
constexpr double descriptor_tolerance = 0.05 * 512;
// COLMAP's half pixel, added and taken off in float32, moves a coordinate below 32,768 by less.
constexpr double rounding = 0.002;

struct Reach {
  double x, y;
};

// In units of the tolerances, so partners are at most 1 apart.
double separation(const Keypoint& a, const Keypoint& b, Reach reach) {
  return std::max(
      {std::hypot((a.x - b.x) / reach.x, (a.y - b.y) / reach.y),
       a.size == b.size ? 0
                        : std::abs(a.size - b.size) /
                              (size_tolerance * std::max(std::abs(a.size), std::abs(b.size))),
       std::abs(std::remainder(a.angle - b.angle, 2 * std::numbers::pi)) / angle_tolerance});
}

double separation(const Descriptor& a, const Descriptor& b) {
  int sum = 0;
  for (int i = 0; i < descriptor_length; ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return std::sqrt(sum) / descriptor_tolerance;
}

// Each of A takes the nearest that is still single. Unlike bare points, features seldom have two
// candidates, so no search for a better pairing follows.
Index count_partners(const Features& a, const Features& b, Vector3 distance) {
  const Reach reach{std::max(distance[0], rounding), std::max(distance[1], rounding)};
  const auto band_of = [&](const Keypoint& keypoint) { return std::floor(keypoint.y / reach.y); };
  std::multimap<std::pair<double, double>, std::size_t> singles;  // Rows of B, by band and x.
  for (std::size_t row = 0; row < b.keypoints.size(); ++row) {
    singles.emplace(std::pair{band_of(b.keypoints[row]), b.keypoints[row].x}, row);
  }
  for (std::size_t row = 0; row < a.keypoints.size(); ++row) {
    const Keypoint& keypoint = a.keypoints[row];
    auto nearest = singles.end();
    double least = std::numeric_limits<double>::infinity();
    for (const int step : {0, -1, 1}) {
      const double band = band_of(keypoint) + step;
      const auto end = singles.upper_bound({band, keypoint.x + reach.x});
      for (auto other = singles.lower_bound({band, keypoint.x - reach.x});
           other != end && least > 0; ++other) {
        const double by_place = separation(keypoint, b.keypoints[other->second], reach);
        if (by_place > 1) continue;
        const double by_look = separation(a.descriptors[row], b.descriptors[other->second]);
        if (by_look > 1 || by_place + by_look >= least) continue;
        least = by_place + by_look;
        nearest = other;
      }
    }
    if (nearest != singles.end()) singles.erase(nearest);
  }
  return std::ssize(b.keypoints) - std::ssize(singles);
}

Index larger_count(const Features& a, const Features& b) {
  return std::max(std::ssize(a.keypoints), std::ssize(b.keypoints));
}

double share(Index part, Index all) {
  return all == 0 ? 1 : static_cast<double>(part) / static_cast<double>(all);
}

}  // namespace

double share_that_agree(const Features& a, const Features& b) {
  return share(count_partners(a, b, default_distance), larger_count(a, b));
}

Comparison compare_features(const std::string& a, const std::string& b,
                            const std::optional<Vector3>& distance) {
  const Features in_a = blaming(a, [&] { return read_features(a); });
  const Features in_b = blaming(b, [&] { return read_features(b); });
  const Index partners = count_partners(in_a, in_b, distance.value_or(default_distance));
  const Index all = larger_count(in_a, in_b);
  // Rounded down, so that 100% means all.
  const double percent = std::floor(share(10'000 * partners, all)) / 100;
  return {partners == all,
          fmt::format("{:.2f}% of the features agree ({} of {} and {})", all == 0 ? 100 : percent,
                      partners, in_a.keypoints.size(), in_b.keypoints.size())};
}

}  // namespace gpuimg
