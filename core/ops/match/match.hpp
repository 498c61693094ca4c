#pragma once

#include "core/image/features.hpp"
#include "core/ops/operation.hpp"

namespace gpuimg {

struct MatchOptions {
  double ratio = 0.8;        // The nearest must be nearer than this times the second nearest.
  bool cross_check = false;  // Keep a pair only if `a`'s is also the nearest to `b`'s.

  void validate() const;  // Throws UsageError.
  Facts parameters() const;
  double estimated_ms(Index a_count, Index b_count) const;  // On one core, from a fixed model.
};

// Both sets lie in the back end's memory. The matches come in the order of `a`.
std::vector<Match> match_descriptors(std::span<const Descriptor> a, std::span<const Descriptor> b,
                                     const MatchOptions& options, Backend& backend);

}  // namespace gpuimg
