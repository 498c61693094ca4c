#include "core/ops/match/verification.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/parallel.hpp"
#include "core/ops/match/primitives.hpp"
#include "core/ops/match/refinement.hpp"

namespace gpuimg {
namespace {

// One pair's matches as the fit takes them.
struct Fit {
  std::size_t pair = 0;
  std::vector<PlacePair> places;
  double max_error = 0;  // In their units.
  Index tried = 0;
  std::array<BestTrial, Trials::groups> best;  // The very best first.
};

// Both pictures get one scale, so that an error means the same in each.
Fit normalised(const ViewPair& pair, const std::vector<Match>& matches, double max_error) {
  const auto places_of = [&](const Match& match) {
    const Keypoint &a = pair.a.keypoints[match.a], &b = pair.b.keypoints[match.b];
    return std::array<double, 4>{a.x, a.y, b.x, b.y};
  };
  const double count = real(std::ssize(matches));
  std::array<double, 4> mean{};
  double squares = 0;
  for (const Match& match : matches) {
    for (int k = 0; const double value : places_of(match)) mean[k++] += value / count;
  }
  for (const Match& match : matches) {
    for (int k = 0; const double value : places_of(match))
      squares += std::pow(value - mean[k++], 2);
  }
  const double scale = std::max(std::sqrt(squares / count / 4), max_error);
  Fit fit{.max_error = max_error / scale};
  for (const Match& match : matches) {
    const auto at = [&, own = places_of(match)](int k) {
      return static_cast<float>((own[k] - mean[k]) / scale);
    };
    fit.places.push_back({at(0), at(1), at(2), at(3)});
  }
  return fit;
}

// Enough that a sample of inliers alone is all but certain, if no model has more than the best so
// far.
double trials_wanted(const Fit& fit, const MatchOptions& options) {
  const double share =
      std::max(fit.best[0].inliers(), options.min_inliers) / real(std::ssize(fit.places));
  return std::max(10 / std::pow(share, sample_size(options.model)), 256.0);
}

// Few matches get few trials: a small share of them could not be told from chance.
double trials_allowed(const Fit& fit) {
  return std::clamp(4 * std::pow(fit.places.size(), 2), 2048.0, 131072.0);
}

void run_trials(std::vector<Fit>& fits, const MatchOptions& options, Backend& backend) {
  std::vector<PlacePair> places;
  for (const Fit& fit : fits) places.insert(places.end(), fit.places.begin(), fit.places.end());
  using Bests = decltype(Fit::best);
  const Buffer stored_places = backend.to_back_end(places),
               stored_best = backend.to_back_end(std::vector<Bests>(fits.size()));
  for (Index stage_end = 256;; stage_end *= 8) {
    std::vector<Trials> trials;
    const PlacePair* first = as<PlacePair>(stored_places);
    for (std::size_t i = 0; i < fits.size(); first += fits[i++].places.size()) {
      Fit& fit = fits[i];
      const auto end = static_cast<Index>(
          std::min({real(stage_end), trials_wanted(fit, options), trials_allowed(fit)}));
      if (end <= fit.tried) continue;
      trials.push_back({{first, fit.places.size()},
                        static_cast<float>(fit.max_error * fit.max_error),
                        {std::exchange(fit.tried, end), end},
                        fit.best[0].inliers(),
                        as<BestTrial>(stored_best) + i * Trials::groups});
    }
    if (trials.empty()) return;
    backend.matching().run_trials(options.model, trials);
    for (auto fit = fits.begin();
         Bests & best : backend.to_host(as<Bests>(stored_best), std::ssize(fits))) {
      std::ranges::sort(best, std::greater{}, &BestTrial::bits);
      fit++->best = best;
    }
  }
}

std::vector<int> inliers_of(const Fit& fit, const MatchOptions& options) {
  // Refinement adds some inliers, but not half as many again.
  if (3 * Index{fit.best[0].inliers()} < 2 * Index{options.min_inliers}) return {};
  // Where trials ran short, a sample that is nearly right may yet be refined to the model. That is
  // too slow for the many pairs that share nothing.
  const bool is_open = trials_wanted(fit, options) > trials_allowed(fit) &&
                       fit.best[0].inliers() >= sample_size(options.model) + 6;
  const std::span starts(fit.best.data(), is_open ? Trials::groups : 1);
  return refined_inliers(options.model, fit.places, fit.max_error, starts);
}

}  // namespace

void keep_inliers(std::span<const ViewPair> pairs, std::vector<std::vector<Match>>& matches,
                  const MatchOptions& options, Backend& backend) {
  std::vector<Fit> fits;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (std::ssize(matches[i]) < std::max(options.min_inliers, sample_size(options.model) + 1))
      matches[i].clear();
    if (matches[i].empty()) continue;
    std::ranges::stable_sort(matches[i], {}, &Match::distance);
    fits.emplace_back(normalised(pairs[i], matches[i], options.max_error)).pair = i;
  }
  run_trials(fits, options, backend);
  const auto refine = [&](Range range) {
    for (Index i = range.begin; i < range.end; ++i) {
      std::vector<Match> inliers, &own = matches[fits[i].pair];
      for (const int match : inliers_of(fits[i], options)) inliers.push_back(own[match]);
      if (std::ssize(inliers) < options.min_inliers) inliers.clear();
      std::ranges::sort(inliers);
      own = std::move(inliers);
    }
  };
  parallel_ranges(std::ssize(fits), 1 << 16, refine);
}

}  // namespace gpuimg
