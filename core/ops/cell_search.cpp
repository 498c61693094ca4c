#include "core/ops/cell_search.hpp"

#include "core/ops/cell_threshold.hpp"
#include "core/ops/ivote3.hpp"
#include "core/ops/noise_meter.hpp"
#include "core/ops/voter_store.hpp"
#include "core/ops/voting.hpp"

namespace gpuimg {
namespace {

// Above the best peak of the calibration's small sample, so that billions of voxels of noise stay
// below it.
constexpr double noise_margin = 1.8;

Extent grid_for(const CellPlan& plan) {
  Extent grid;
  for (int axis = 0; axis < 3; ++axis) {
    grid[axis] =
        std::llround(std::ceil(static_cast<double>(plan.whole[axis]) / plan.step[axis] - 1e-9));
  }
  return grid;
}

Vector3 times(Vector3 a, Vector3 b) { return {a[0] * b[0], a[1] * b[1], a[2] * b[2]}; }
Vector3 inverse(Vector3 v) { return {1 / v[0], 1 / v[1], 1 / v[2]}; }

// Each stage passes over all slabs before the next begins, so no halo is deeper than one round's.
class CellSearch final : public Search {
 public:
  CellSearch(const CellPlan& plan, const VoteModel& model, Backend& backend)
      : backend_(backend),
        plan_(plan),
        grid_(grid_for(plan)),
        voting_(backend, plan.shape, model.cones),
        reduce_(backend, plan.whole, grid_, plan.step, times(plan.shape.sigma, plan.step)),
        enlarge_(backend, grid_, plan.whole, inverse(plan.step), plan.shape.smoothing),
        score_scale_(1 / model.ball_votes),
        floor_for_noise_(noise_margin * model.noise_votes * reduce_.noise_gain() * score_scale_) {}

  Points run(Frame& frame) override {
    VoterStore voters(frame, backend_, grid_,
                      frame.fits(3 * Grid<Voter>::bytes(grid_) + Grid<Votes>::bytes(grid_)));
    const double noise = choose_voters(frame, voters);
    const Index last = voting_.rounds() - 1;
    for (Index round = 0; round < last; ++round) {
      if (frame.wants(votes_of_round(round))) show_votes(frame, voters, round, nullptr);
      turn_voters(frame, voters, round);
    }
    PeakRule rule = plan_.rule;
    const float floor = rule.threshold.value_or(static_cast<float>(noise * floor_for_noise_));
    rule.threshold = floor;
    PeakFinder finder(backend_, plan_.whole, rule);
    show_votes(frame, voters, last, &finder);

    thresholds_.resize(frame.number() + 1);
    thresholds_.back() = plan_.rule.threshold ? floor : keep_cells(finder.peaks(), floor);
    return finder.take_points(frame);
  }

  Facts results() const override {
    Facts facts{{"threshold", thresholds_.front()}};
    if (thresholds_.size() > 1) facts.emplace_back("thresholds", thresholds_);
    return facts;
  }

  Traits traits() const override { return {plan_.radius, plan_.is_dark}; }

 private:
  // Returns the deviation of the noise.
  double choose_voters(Frame& frame, VoterStore& voters) {
    census_ = voting_.start_census();
    NoiseMeter noise(backend_, reduce_, plan_.whole.x, grid_);
    const auto cost = [&](Extent slab) {
      const Extent held = with_halo(slab, Voting::slope_halo, grid_);
      return frame.load_bytes(reduce_.source_extent(held)) + voters.bytes(slab) +
             std::max(reduce_.work_bytes(held), 2 * volume_bytes(held));
    };
    for (const Slab& own : frame.cut(grid_, cost)) {
      const Slab held = with_halo(own, Voting::slope_halo, grid_), source = reduce_.source_of(held);
      const View<const float> in = frame.load(source);
      noise.add(in, source, own);
      const Volume blurred = reduce_.run(in, held, &census_->saw_non_finite);
      frame.unload();
      const View<Voter> chosen = voters.blank(own);
      voting_.choose_voters(blurred.view, held, own, plan_.is_dark, chosen);
      voters.save(own, chosen);
    }
    voters.turn_over();
    const Census census = voting_.close_census();
    has_non_finite_ = census.saw_non_finite != 0;
    const double deviation = noise.deviation();
    // Weights have some 32 bits below the heaviest.
    if (deviation > 0 && exponent_of(census.heaviest) - 127 > std::log2(deviation) + 28) {
      plan_.warn(
          "some values are so far from the rest that they drown its votes; set no-data values to "
          "NaN");
    }
    return deviation;
  }

  Index casting_bytes(const VoterStore& voters, Extent voted) const {
    return Grid<Votes>::bytes(voted) + voters.bytes(with_halo(voted, voting_.reach(), grid_));
  }

  void turn_voters(Frame& frame, VoterStore& voters, Index round) {
    const auto cost = [&](Extent slab) {
      return casting_bytes(voters, with_halo(slab, voting_.reach(), grid_));
    };
    for (const Slab& own : frame.cut(grid_, cost)) {
      const Slab voted = with_halo(own, voting_.reach(), grid_);
      const Slab held = with_halo(voted, voting_.reach(), grid_);
      const View<Voter> nearby = voters.load(held), turning = crop(nearby, held, own);
      voting_.aim(round, turning, own, voting_.cast(round, nearby, held, voted).view, voted);
      voters.save(own, turning);
    }
    voters.turn_over();
  }

  // Takes a round's votes back to the input's grid, for the side outputs and for `finder`.
  void show_votes(Frame& frame, VoterStore& voters, Index round, PeakFinder* finder) {
    const Offset halo = finder != nullptr ? finder->halo() : Offset{};
    const auto cost = [&](Extent slab) {
      const Extent shown = with_halo(slab, halo, plan_.whole),
                   voted = enlarge_.source_extent(shown);
      const Index reading = has_non_finite_ ? frame.load_bytes(shown) : 0;
      const Index finding = finder != nullptr ? finder->work_bytes(slab) : 0;
      return casting_bytes(voters, voted) - Grid<Votes>::bytes(voted) +
             std::max(volume_bytes(voted) +
                          std::max(Grid<Votes>::bytes(voted), enlarge_.work_bytes(shown)),
                      volume_bytes(shown) + reading + finding);
    };
    for (const Slab& own : frame.cut(plan_.whole, cost)) {
      const Slab shown = with_halo(own, halo, plan_.whole), voted = enlarge_.source_of(shown);
      const Slab held = with_halo(voted, voting_.reach(), grid_);
      Volume votes =
          voting_.scores(voting_.cast(round, voters.load(held), held, voted).view, score_scale_);
      votes = enlarge_.run(votes.view, shown, &census_->saw_non_finite);
      if (has_non_finite_) {
        backend_.combine(Combine::clear_where_non_finite, frame.load(shown), votes.view);
        frame.unload();
      }
      for (const std::string& name :
           {votes_of_round(round), std::string(finder != nullptr ? last_votes : "")}) {
        if (frame.wants(name)) frame.deliver(name, own, crop(votes.view, shown, own));
      }
      if (finder != nullptr) finder->add(frame, votes.view, own);
    }
  }

  static float keep_cells(std::vector<Peak>& peaks, double floor) {
    std::vector<float> scores(peaks.size());
    std::ranges::transform(peaks, scores.begin(), &Peak::value);
    const auto threshold = static_cast<float>(cell_threshold(scores, floor));
    std::erase_if(peaks, [&](const Peak& peak) { return peak.value <= threshold; });
    return threshold;
  }

  Backend& backend_;
  CellPlan plan_;
  Extent grid_;
  Voting voting_;
  Resampler reduce_, enlarge_;
  double score_scale_, floor_for_noise_;
  Census* census_ = nullptr;
  bool has_non_finite_ = false;
  std::vector<double> thresholds_;  // For each frame.
};

}  // namespace

std::unique_ptr<Search> make_cell_search(const CellPlan& plan, const VoteModel& model,
                                         Backend& backend) {
  return std::make_unique<CellSearch>(plan, model, backend);
}

}  // namespace gpuimg
