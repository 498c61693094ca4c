#include "core/ops/convolve/kernel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "core/base/error.hpp"
#include "core/image/image_info.hpp"

namespace gpuimg {
namespace {

double sum_of(const Kernel::Line& line) { return std::accumulate(line.begin(), line.end(), 0.0); }

double magnitude_of(const Kernel::Line& line) {
  return std::accumulate(line.begin(), line.end(), 0.0,
                         [](double total, double weight) { return total + std::abs(weight); });
}

template <class Measure>
double sum_of_products(const std::vector<Kernel::Term>& terms, Measure measure) {
  double total = 0;
  for (const auto& term : terms) total += measure(term[0]) * measure(term[1]) * measure(term[2]);
  return total;
}

template <class Visit>
void for_each_tap(Extent extent, Visit visit) {
  for (Index z = 0; z < extent.z; ++z) {
    for (Index y = 0; y < extent.y; ++y) {
      for (Index x = 0; x < extent.x; ++x) visit(x, y, z);
    }
  }
}

// A separable kernel is the product of the three lines through its largest weight.
std::optional<Kernel::Term> factorize(Extent extent, const std::vector<double>& weights) {
  const auto largest = std::max_element(
      weights.begin(), weights.end(), [](double a, double b) { return std::abs(a) < std::abs(b); });
  const Index pivot = largest - weights.begin();
  const Offset strides{1, extent.x, extent.x * extent.y};
  Kernel::Term term;
  for (int axis = 0; axis < 3; ++axis) {
    const Index first = pivot - pivot / strides[axis] % extent[axis] * strides[axis];
    const double scale = axis == 0 || *largest == 0 ? 1 : *largest;
    for (Index i = 0; i < extent[axis]; ++i) {
      term[axis].push_back(weights[first + i * strides[axis]] / scale);
    }
  }
  double error = 0;
  bool same_zeros = true;  // Or a NaN would reach other outputs.
  auto weight = weights.begin();
  for_each_tap(extent, [&](Index x, Index y, Index z) {
    const double product = term[0][x] * term[1][y] * term[2][z];
    same_zeros &= (product == 0) == (*weight == 0);
    error += std::abs(product - *weight++);
  });
  // Room for weights that were stored as float32, and a tenth of convolve's error bound.
  if (!same_zeros || error > 1e-6 * magnitude_of(weights)) return std::nullopt;
  return term;
}

Extent extent_after(const std::array<Fold, 3>& folds) {
  return {folds[0].kept.size(), folds[1].kept.size(), folds[2].kept.size()};
}

// Where each row of a kernel starts in the folded one.
Index folded_row(const std::array<Fold, 3>& folds, Index y, Index z) {
  return (folds[2].target(z) * folds[1].kept.size() + folds[1].target(y)) * folds[0].kept.size();
}

// Weights that cancel leave a trace, far below the error bound, so that a NaN still gets through.
void add_weight(double& total, double weight) {
  total += weight;
  if (total == 0) total = 1e-10 * weight;
}

Kernel::Line folded_line(const Kernel::Line& line, const Fold& fold) {
  Kernel::Line folded(fold.kept.size());
  for (Index i = 0; i < std::ssize(line); ++i) add_weight(folded[fold.target(i)], line[i]);
  return folded;
}

std::vector<double> folded_weights(Extent extent, const std::vector<double>& weights,
                                   const std::array<Fold, 3>& folds) {
  std::vector<double> folded(extent_after(folds).voxels());
  auto weight = weights.begin();
  for (Index row = 0; row < extent.rows(); ++row) {
    double* const sums = &folded[folded_row(folds, row % extent.y, row / extent.y)];
    for (Index x = 0; x < extent.x; ++x) add_weight(sums[folds[0].target(x)], *weight++);
  }
  return folded;
}

// Adds 1 for each of `taps` to a folded row, in no more steps than that row is long.
void count_taps(Range taps, const Fold& fold, double* counts) {
  const Index length = fold.kept.size();
  if (fold.periodic) {
    for (Index i = 0; i < std::min(length, taps.size()); ++i) {
      counts[fold.target(taps.begin + i)] += static_cast<double>(ceil_div(taps.size() - i, length));
    }
    return;
  }
  const Index begin = std::clamp(fold.kept.begin, taps.begin, taps.end);
  const Index end = std::clamp(fold.kept.end, taps.begin, taps.end);
  counts[0] += static_cast<double>(begin - taps.begin);
  for (Index tap = begin; tap < end; ++tap) ++counts[tap - fold.kept.begin];
  counts[length - 1] += static_cast<double>(taps.end - end);
}

std::vector<double> folded_mean(Extent extent, const Kernel::Outline& outline,
                                const std::array<Fold, 3>& folds) {
  std::vector<double> folded(extent_after(folds).voxels());
  for (Index row = 0; row < extent.rows(); ++row) {
    const Index y = row % extent.y, z = row / extent.y, reach = outline(y, z);
    if (reach < 0) continue;
    count_taps({extent.x / 2 - reach, extent.x / 2 + reach + 1}, folds[0],
               &folded[folded_row(folds, y, z)]);
  }
  const double count = sum_of(folded);
  for (double& weight : folded) weight /= count;
  return folded;
}

}  // namespace

Kernel::Kernel(Extent extent, std::vector<double> weights)
    : extent_(extent), weights_(std::move(weights)) {
  if (!std::isfinite(static_cast<float>(magnitude_of(weights_)))) {
    throw UsageError("the kernel holds NaN, infinity or a number beyond float32; replace those");
  }
  if (auto term = factorize(extent_, weights_)) terms_.push_back(std::move(*term));
}

Kernel::Kernel(std::vector<Term> terms) : terms_(std::move(terms)) {
  for (int axis = 0; axis < 3; ++axis) {
    for (const Term& term : terms_) extent_[axis] = std::max(extent_[axis], std::ssize(term[axis]));
    for (Term& term : terms_) {
      Line& line = term[axis];
      line.insert(line.begin(), (extent_[axis] - line.size()) / 2, 0.0);
      line.resize(extent_[axis], 0.0);
    }
  }
}

Kernel Kernel::mean_within(Extent extent, Outline outline) {
  // Only a full box is separable.
  if (outline(0, 0) == extent.x / 2) {
    return {extent, Line(extent.voxels(), 1 / static_cast<double>(extent.voxels()))};
  }
  Kernel kernel;
  kernel.extent_ = extent;
  kernel.outline_ = std::move(outline);
  return kernel;
}

double Kernel::at(Index x, Index y, Index z) const {
  if (!weights_.empty()) return weights_[(z * extent_.y + y) * extent_.x + x];
  double weight = 0;
  for (const Term& term : terms_) weight += term[0][x] * term[1][y] * term[2][z];
  return weight;
}

double Kernel::sum() const {
  if (outline_) return 1;
  return weights_.empty() ? sum_of_products(terms_, sum_of) : sum_of(weights_);
}

double Kernel::magnitude_bound() const {
  if (magnitude_before_fold_) return *magnitude_before_fold_;
  if (outline_) return 1;
  return weights_.empty() ? sum_of_products(terms_, magnitude_of) : magnitude_of(weights_);
}

double Kernel::magnitude() const {
  if (terms_.size() <= 1 || extent_.voxels() > max_weights || magnitude_before_fold_) {
    return magnitude_bound();
  }
  double total = 0;
  for_each_tap(extent_, [&](Index x, Index y, Index z) { total += std::abs(at(x, y, z)); });
  return total;
}

bool Kernel::removes_mean() const {
  // Loose enough for weights typed with a few digits. The 0.5 keeps strong sharpeners out.
  return std::abs(sum()) <= std::min(0.01 * magnitude_bound(), 0.5);
}

void Kernel::flip() {
  std::reverse(weights_.begin(), weights_.end());
  for (Term& term : terms_) {
    for (Line& line : term) std::reverse(line.begin(), line.end());
  }
}

void Kernel::normalize() {
  const double total = sum();
  if (std::abs(total) <= 1e-6 * magnitude_bound()) {
    throw UsageError("--normalize divides by the kernel's sum, which is 0; leave it out");
  }
  for (double& weight : weights_) weight /= total;
  for (Term& term : terms_) {
    for (double& weight : term[0]) weight /= total;
  }
}

void Kernel::fold(const std::array<Fold, 3>& folds) {
  if (outline_) {
    weights_ = folded_mean(extent_, std::exchange(outline_, nullptr), folds);
  } else if (extent_after(folds) != extent_) {
    magnitude_before_fold_ = magnitude_bound();
    if (!weights_.empty()) weights_ = folded_weights(extent_, weights_, folds);
    for (Term& term : terms_) {
      for (int axis = 0; axis < 3; ++axis) term[axis] = folded_line(term[axis], folds[axis]);
    }
  }
  extent_ = extent_after(folds);
}

Taps Kernel::taps() const {
  if (extent_.voxels() > max_weights) {
    throw Error(fmt::format("a kernel of {} has more than {} weights; use --method separable",
                            to_string(extent_), max_weights));
  }
  Taps taps{extent_, {}};
  taps.weights.reserve(extent_.voxels());
  for_each_tap(extent_, [&](Index x, Index y, Index z) {
    taps.weights.push_back(static_cast<float>(at(x, y, z)));
  });
  return taps;
}

std::vector<Factors> Kernel::factors() const {
  std::vector<Factors> all;
  for (Term term : terms_) {
    if (extent_.z == 1) {
      for (double& weight : term[0]) weight *= term[2][0];
      term[2][0] = 1;
    }
    Factors& factors = all.emplace_back();
    for (int axis = 0; axis < 3; ++axis) factors[axis].assign(term[axis].begin(), term[axis].end());
  }
  return all;
}

}  // namespace gpuimg
