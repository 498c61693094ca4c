#pragma once

#include <array>
#include <optional>

#include "core/image/features.hpp"
#include "core/ops/match/hypotheses.hpp"
#include "core/ops/operation.hpp"

namespace gpuimg {

inline constexpr std::array<std::string_view, 3> two_view_model_names{"none", "fundamental",
                                                                      "homography"};

struct MatchOptions {
  double ratio = 0.8;        // The nearest must be nearer than this times the second nearest.
  bool cross_check = false;  // Keep a match only if `a`'s feature is also the nearest to `b`'s.
  TwoViewModel model = TwoViewModel::none;  // With one, only its inliers are kept.
  double max_error = 4;                     // Of an inlier, in pixels.
  int min_inliers = 15;                     // With fewer, the pictures have no match.

  void validate() const;  // Throws UsageError.
  Facts parameters() const;
  double estimated_ms(Index a_count, Index b_count) const;  // On one core, from a fixed model.
};

struct FeatureView {
  std::span<const Keypoint> keypoints;
  std::span<const Descriptor> descriptors;  // In the back end's memory.
};

struct ViewPair {
  FeatureView a, b;
};

// The matches of each pair, in the order of its `a`. They do not depend on the other pairs.
std::vector<std::vector<Match>> match_pairs(std::span<const ViewPair> pairs,
                                            const MatchOptions& options, Backend& backend);

// A picture's largest features, by which similar_pairs() knows it.
std::vector<Descriptor> coarse_descriptors(const Features& features);

// Each picture with the `count` others that share most matches with it (Wu, 3DV 2013), the lower
// number first. A pair may come twice. The descriptors lie in the back end's memory.
std::vector<std::array<int, 2>> similar_pairs(
    const std::vector<std::span<const Descriptor>>& coarse, Index count, Backend& backend);

}  // namespace gpuimg
