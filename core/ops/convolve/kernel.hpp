#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "core/ops/convolve/correlation.hpp"

namespace gpuimg {

// Along one axis of a kernel that is longer than the image, many taps read the same voxel as
// another tap does, for every output. Adding their weights up shortens the kernel.
struct Fold {
  Range kept;             // The taps that remain.
  bool periodic = false;  // The others join the one a whole period away, or else the nearer end.

  // The place of `tap` in the shortened kernel.
  Index target(Index tap) const {
    return periodic ? modulo(tap - kept.begin, kept.size())
                    : std::clamp(tap, kept.begin, kept.end - 1) - kept.begin;
  }
};

// A convolution kernel in double precision: its weights, or a sum of separable terms, or both.
// A wide Gaussian in 3-D exists only as a term, since all its weights would not fit in memory.
// Likewise a disk is only an outline until it is folded.
class Kernel {
 public:
  using Line = std::vector<double>;
  using Term = std::array<Line, 3>;  // Along x, y and z.
  // How many taps row (y, z) has on each side of its middle one; -1 for an empty row.
  using Outline = std::function<Index(Index y, Index z)>;

  static constexpr Index max_length = Index{1} << 20;   // Along one axis.
  static constexpr Index max_weights = Index{1} << 27;  // For the methods that need them all.

  // Finds out whether the weights are separable. Throws UsageError unless they are all finite.
  Kernel(Extent extent, std::vector<double> weights);
  // Shorter lines are centred on the longest.
  explicit Kernel(std::vector<Term> terms);
  // The mean of the taps within an outline, which must be symmetric about the centre.
  static Kernel mean_within(Extent extent, Outline outline);

  Extent extent() const { return extent_; }
  bool is_separable() const { return !terms_.empty(); }
  Index term_count() const { return std::ssize(terms_); }
  double sum() const;
  double magnitude() const;  // Σ|weight|.
  bool removes_mean() const;

  void flip();
  void normalize();  // To a sum of 1. Throws UsageError where the sum is 0.
  // Comes last. magnitude() and removes_mean() go on describing the whole kernel.
  void fold(const std::array<Fold, 3>& folds);

  Taps taps() const;  // An outline must have been folded.
  std::vector<Factors> factors() const;

 private:
  Kernel() = default;

  double at(Index x, Index y, Index z) const;
  double magnitude_bound() const;

  Extent extent_;
  std::vector<double> weights_;
  std::vector<Term> terms_;
  Outline outline_;
  std::optional<double> magnitude_before_fold_;
};

}  // namespace gpuimg
