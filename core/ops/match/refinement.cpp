#include "core/ops/match/refinement.hpp"

#include <Eigen/Dense>

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <tuple>

namespace gpuimg {
namespace {

using Places = std::span<const PlacePair>;
using Matrix = Nine<double>;
using Matrix3 = Eigen::Matrix<double, 3, 3, Eigen::RowMajor>;
constexpr auto fundamental = TwoViewModel::fundamental, homography = TwoViewModel::homography;

Matrix entries_of(const Matrix3& matrix) {
  Matrix entries{};
  Matrix3::Map(entries.data()) = matrix;
  return entries;
}

template <TwoViewModel Model>
Matrix matrix_of(const Hypothesis<Model>& hypothesis, int number) {
  Matrix matrix{};
  std::ranges::copy(hypothesis.matrix(number), matrix.begin());
  return matrix;
}

template <TwoViewModel Model>
double squared_error(const Matrix& matrix, PlacePair match) {
  const auto [above, below] = residual<Model>(matrix, match);
  return below > 0 ? above / below : std::numeric_limits<double>::infinity();
}

// A matrix, and how well it fits: each match counts from 1 down to 0, by its squared error (MSAC).
template <TwoViewModel Model>
struct Candidate {
  Matrix matrix{};
  double score = -1;
  Index inliers = 0;

  // Returns whether `other` is better, and has been taken.
  bool offer(const Matrix& other, Places matches, double limit) {
    Candidate rival{other, 0};
    for (const PlacePair match : matches) {
      const double share = squared_error<Model>(other, match) / limit;
      rival.score += share < 1 ? 1 - share : 0;
      rival.inliers += share < 1 ? 1 : 0;
    }
    if (rival.score <= score) return false;
    *this = rival;
    return true;
  }
};

// One round of weighted least squares over the matches within `limit` of `start`. The weights turn
// the equations' errors into distances, and fade towards the limit.
template <TwoViewModel Model>
Matrix least_squares(const Matrix& start, Places matches, double limit) {
  using Vector9 = Eigen::Vector<double, 9>;
  Eigen::Matrix<double, 9, 9> normal = decltype(normal)::Zero();
  for (const PlacePair match : matches) {
    const auto [above, below] = residual<Model>(start, match);
    if (!(above < limit * below)) continue;
    const double weight = (1 - above / (limit * below)) / below;
    for (const Matrix& equation : equations<Model, double>(match)) {
      const auto row = Vector9::Map(equation.data());
      normal.noalias() += (weight * row) * row.transpose();
    }
  }
  // Inverse iteration finds the least eigenvector, and where there are several, the one nearest to
  // `start`.
  normal.diagonal().array() += 1e-13 * normal.trace() + 1e-300;
  const Eigen::LLT<decltype(normal)> solver(normal);
  Vector9 least = Vector9::Map(start.data());
  for (int round = 0; round < 4; ++round) least = solver.solve(least).stableNormalized();
  Matrix3 matrix = Matrix3::Map(least.data());
  if constexpr (Model == fundamental) {
    // Rank 2, by the change that costs least. Dropping a singular value would spoil the fit of a
    // narrow view.
    for (int round = 0; round < 3; ++round) {
      Matrix3 slope;
      for (int i = 0; i < 3; ++i)
        slope.row(i) = matrix.row((i + 1) % 3).cross(matrix.row((i + 2) % 3));
      const auto along = Vector9::Map(slope.data()), own = Vector9::Map(matrix.data());
      const Vector9 across = along - own * (own.dot(along) / own.squaredNorm());
      Vector9 step = solver.solve(across);
      step -= own * (own.dot(step) / own.squaredNorm());
      Vector9::Map(matrix.data()) -= step * (matrix.determinant() / along.dot(step));
    }
  }
  return matrix.allFinite() ? entries_of(matrix) : start;
}

// Local optimisation (Lebeda et al., BMVC 2012): least squares within a limit that shrinks, for as
// long as that helps.
template <TwoViewModel Model>
void optimise(Candidate<Model>& best, Places matches, double limit) {
  for (int round = 0; round < 6; ++round) {
    const double before = best.score;
    Matrix matrix = best.matrix;
    for (const double wider : {25.0, 5.0, 1.0})
      matrix = least_squares<Model>(matrix, matches, wider * limit);
    if (!best.offer(matrix, matches, limit))
      best.offer(least_squares<Model>(best.matrix, matches, limit), matches, limit);
    if (best.score < 1.002 * before) return;
  }
}

template <class Keep>
std::vector<PlacePair> those_of(Places matches, const Keep& keep) {
  std::vector<PlacePair> kept;
  std::ranges::copy_if(matches, std::back_inserter(kept), keep);
  return kept;
}

// What false matches do under a model. They are made by pairing the places wrongly.
template <TwoViewModel Model>
class Chance {
 public:
  Chance(const Matrix& matrix, Places matches) {
    constexpr int tries = 1000, nearest = 20;
    std::vector<double> errors;
    std::uint64_t state = 0;
    const int count = static_cast<int>(matches.size());
    while (errors.size() < tries) {
      const int first = random_below(state, count);
      const PlacePair a = matches[first],
                      b = matches[(first + 1 + random_below(state, count - 1)) % count];
      errors.push_back(squared_error<Model>(matrix, {a.x, a.y, b.u, b.v}));
    }
    std::ranges::nth_element(errors, errors.begin() + nearest);
    density_ = double{nearest} / tries / std::max(room(errors[nearest]), 1e-30);
  }

  // That a false match has at most this squared error.
  double of(double squared) const { return std::min(density_ * room(squared), 1.0); }

 private:
  static double room(double squared) { return Model == homography ? squared : std::sqrt(squared); }

  double density_;
};

// The inliers' squared errors, rising. A keypoint with two angles matches twice, but counts once.
template <TwoViewModel Model>
std::vector<double> distinct_errors(const Matrix& matrix, Places matches, double limit) {
  std::vector<std::tuple<double, float, float>> inliers;
  for (const PlacePair match : matches) {
    if (const double error = squared_error<Model>(matrix, match); error < limit)
      inliers.emplace_back(error, match.x, match.y);
  }
  std::ranges::sort(inliers);
  inliers.erase(std::unique(inliers.begin(), inliers.end()), inliers.end());
  std::vector<double> errors(inliers.size());
  std::ranges::transform(inliers, errors.begin(),
                         [](const auto& inlier) { return std::get<0>(inlier); });
  return errors;
}

// Whether, for some error, fewer than `false_alarms` models would get as many inliers among `count`
// false matches (Moisan and Stival, IJCV 2004). Any `sample` matches fit some model.
template <TwoViewModel Model>
bool is_significant(const std::vector<double>& errors, Index count, int sample,
                    const Chance<Model>& chance, double false_alarms = 0.01) {
  // The logarithm of the ways to choose a sample, and then the other inliers.
  double ways = -std::log(false_alarms);
  for (int i = 0; i < sample; ++i) ways += std::log(real(count - i) / (i + 1));
  for (Index k = sample; k < std::ssize(errors); ++k) {
    const double beyond = real(k + 1 - sample);
    ways += std::log(real(count - k) / beyond);
    if (ways + beyond * std::log(std::max(chance.of(errors[k]), 1e-6)) < 0) return true;
  }
  return false;
}

// The limit beyond which the inliers are so sparse that they are more likely false ones.
template <TwoViewModel Model>
double trimmed_limit(const std::vector<double>& errors, Index count, double limit,
                     const Chance<Model>& chance) {
  const double outliers = real(count - std::ssize(errors));
  std::size_t best = 0;
  const auto gain = [&](std::size_t k) {
    return real(static_cast<Index>(k)) - 3 * outliers * chance.of(errors[k]);
  };
  for (std::size_t k = 1; k < errors.size(); ++k) best = gain(k) >= gain(best) ? k : best;
  return std::clamp(errors[best] * (1 + 1e-9), limit / 16, limit);
}

// The homography that most inliers of a fundamental matrix share, if most do.
std::optional<Matrix> dominant_plane(Places inliers, double limit) {
  if (std::ssize(inliers) <= sample_size(fundamental)) return std::nullopt;
  Candidate<homography> plane;
  const std::size_t stride = inliers.size() / 100 + 1;
  const auto few = those_of(
      inliers, [&](const PlacePair& match) { return (&match - inliers.data()) % stride == 0; });
  for (std::uint32_t number = 0; number < 80; number += 2)
    plane.offer(matrix_of(Hypothesis<homography>(few, number), 0), few, 4 * limit);
  if (2 * plane.inliers < std::ssize(few)) return std::nullopt;
  return plane.matrix;
}

// Any fundamental matrix through a plane fits all of it, so trials seldom find the right one. Two
// matches off the plane settle it (Chum et al., CVPR 2005).
Matrix from_parallax(const Matrix& plane, Places off_plane, double limit) {
  const auto mapping = Matrix3::Map(plane.data());
  const auto line_of = [&](PlacePair match) {
    return (mapping * Eigen::Vector3d(match.x, match.y, 1))
        .cross(Eigen::Vector3d(match.u, match.v, 1))
        .eval();
  };
  Candidate<fundamental> best;
  std::uint64_t state = 0;
  const int count = static_cast<int>(off_plane.size());
  for (int trial = 0; trial < std::min<Index>(Index{count} * count, 4000) &&
                      trial * std::pow(real(best.inliers) / count, 2) < 8;
       ++trial) {
    const PlacePair first = off_plane[random_below(state, count)],
                    second = off_plane[random_below(state, count)];
    const Eigen::Vector3d epipole = line_of(first).cross(line_of(second));
    best.offer(entries_of(mapping.colwise().cross(epipole).normalized()), off_plane, limit);
  }
  return best.matrix;
}

// In either picture. A line leaves the model free to take in a few strays as well.
bool lie_on_a_line(Places matches, double limit) {
  const Index count = std::ssize(matches), most_strays = std::min(8 + count / 50, count / 4);
  std::uint64_t state = 0;
  for (int trial = 0; trial < 32; ++trial) {
    const auto place = [&](PlacePair match) {
      return trial % 2 == 0 ? Eigen::Vector2d(match.x, match.y) : Eigen::Vector2d(match.u, match.v);
    };
    const Eigen::Vector2d start = place(matches[random_below(state, static_cast<int>(count))]),
                          along =
                              place(matches[random_below(state, static_cast<int>(count))]) - start;
    Index strays = 0;
    for (auto match = matches.begin(); match != matches.end() && strays <= most_strays; ++match) {
      const Eigen::Vector2d step = place(*match) - start;
      const double across =
          along.isZero(0)
              ? step.squaredNorm()
              : std::pow(step.x() * along.y() - step.y() * along.x(), 2) / along.squaredNorm();
      strays += across < limit ? 0 : 1;
    }
    if (strays <= most_strays) return true;
  }
  return false;
}

template <TwoViewModel Model>
class Refinement {
 public:
  Refinement(Places matches, double max_error) : matches_(matches), limit_(max_error * max_error) {}

  std::vector<int> inliers_from(std::span<const BestTrial> starts) {
    for (const BestTrial trial : starts) {
      if (trial.bits != 0)
        try_from(matrix_of(Hypothesis<Model>(matches_, trial.number()), trial.matrix()));
    }
    if (starts.size() > 1) resample_inliers();
    if constexpr (Model == fundamental) look_for_a_plane();
    const std::vector<double> errors = distinct_errors<Model>(best_.matrix, matches_, limit_);
    const Chance<Model> chance(best_.matrix, matches_);
    const Index count = std::ssize(matches_);
    if (!is_significant(errors, count, sample_size(Model), chance) && !is_plane_significant())
      return {};
    const double limit =
        is_flat_
            ? limit_
            : trimmed_limit(errors, count - (best_.inliers - std::ssize(errors)), limit_, chance);
    std::vector<int> numbers;
    std::vector<PlacePair> kept;
    for (int i = 0; i < count; ++i) {
      if (!(squared_error<Model>(best_.matrix, matches_[i]) <= limit) ||
          (is_flat_ && is_off_plane(matches_[i])))
        continue;
      numbers.push_back(i);
      kept.push_back(matches_[i]);
    }
    if (kept.empty() || lie_on_a_line(kept, limit_)) numbers.clear();
    return numbers;
  }

 private:
  void try_from(const Matrix& start) {
    Candidate<Model> other;
    other.offer(start, matches_, limit_);
    optimise(other, matches_, limit_);
    if (other.score > best_.score) best_ = other;
  }

  std::vector<PlacePair> inliers() const {
    return those_of(matches_, [&](PlacePair match) {
      return squared_error<Model>(best_.matrix, match) < limit_;
    });
  }

  // A few false inliers may hold the model in a wrong place. Some samples of the inliers lack them.
  void resample_inliers() {
    const std::vector<PlacePair> pool = inliers();
    for (std::uint32_t number = 0; number < 32 && pool.size() >= 12; number += 2) {
      const Hypothesis<Model> hypothesis(pool, number);
      Candidate<Model> start;
      for (int i = 0; i < hypothesis.count(); ++i)
        start.offer(matrix_of(hypothesis, i), pool, limit_);
      try_from(start.matrix);
    }
  }

  // A homography's error is that of both pictures together, and in two directions.
  double plane_limit() const { return 4 * limit_; }
  bool is_off_plane(PlacePair match) const {
    return !(squared_error<homography>(plane_.matrix, match) < plane_limit());
  }

  bool is_plane_significant() const {
    return plane_.inliers > 0 &&
           is_significant(distinct_errors<homography>(plane_.matrix, matches_, plane_limit()),
                          std::ssize(matches_), sample_size(homography),
                          Chance<homography>(plane_.matrix, matches_));
  }

  // In a flat scene, or where the camera only turns, the matrix is free to take in false matches.
  // Then only the plane's own are kept.
  void look_for_a_plane() {
    const auto plane = dominant_plane(inliers(), limit_);
    if (!plane) return;
    plane_.offer(*plane, matches_, plane_limit());
    optimise(plane_, matches_, plane_limit());
    const auto off_plane = those_of(matches_, std::bind_front(&Refinement::is_off_plane, this));
    if (off_plane.size() >= 2) try_from(from_parallax(plane_.matrix, off_plane, limit_));
    is_flat_ = off_plane.size() < 3 ||
               !is_significant(distinct_errors<Model>(best_.matrix, off_plane, limit_),
                               std::ssize(off_plane), 2, Chance<Model>(best_.matrix, matches_), 1);
  }

  Places matches_;
  double limit_;  // On the squared error.
  Candidate<Model> best_;
  Candidate<homography> plane_;
  bool is_flat_ = false;
};

}  // namespace

std::vector<int> refined_inliers(TwoViewModel model, Places matches, double max_error,
                                 std::span<const BestTrial> starts) {
  return model == homography ? Refinement<homography>(matches, max_error).inliers_from(starts)
                             : Refinement<fundamental>(matches, max_error).inliers_from(starts);
}

}  // namespace gpuimg
