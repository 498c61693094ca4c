#pragma once

#include <optional>
#include <vector>

#include "core/backend/resampler.hpp"
#include "core/ops/operation.hpp"
#include "core/ops/peaks/peak_finder.hpp"
#include "core/ops/votes/calibration.hpp"
#include "core/ops/votes/voting.hpp"

namespace gpuimg {

// What ivote3's options come to for one input.
struct CellPlan {
  Extent whole;
  Vector3 radius{};  // In voxels.
  Vector3 step{};    // Voxels from one node of the voting grid to the next.
  VoteShape shape;
  bool is_dark = false;
  bool checks_shape = false;
  PeakRule rule;  // With no threshold, it is chosen for each frame.
};

// The votes of one round, as scores on the input's grid.
//
// A block goes through all rounds on its own. Its halo shrinks by twice the reach with each one.
// Where the demand spills, all of a frame goes through each round in turn instead, and the voters
// wait in scratch.
class VoteSource final : public Source {
 public:
  // `heaviest` has the heaviest voter of each of the step's images, as far as that is known.
  VoteSource(const Step& step, const CellPlan& plan, const VoteModel& model, Index round,
             std::vector<Voter>& heaviest);

  Cost cost(const Demand& demand) const override;
  void expect(const Demand& demand, std::vector<Box> boxes) override;
  Volume read(const Box& box, Index channel) override;

  // These are of the blocks that have been made of the frame in hand, or of the frames of one box.

  // For each frame, the deviation of white noise: the median over a fixed sample of stretches of
  // rows.
  std::vector<double> noise() const;
  Voter heaviest() const { return known_heaviest_; }
  double noise_gain() const { return reduce_.noise_gain(); }
  // Whether they are what they would have been with each frame's heaviest voter known from the
  // start.
  bool is_exact() const;

  // A low guess of a frame's noise, from a few stretches all over it; 0 where those are slow to
  // read.
  double guess_noise(Index frame);

  // The same for blocks in checkpoints: each one's record has what was known when it was made.
  struct Scale {
    Voter heaviest = 0, lightest = 0;
  };
  void save_census(BlockRecord& record) const;
  void start_loading(Index frame);
  Scale load_census(BlockRecord& record);
  bool was_exact(Scale block) const;

  // At voxels of the box that was read last, where the plan checks shapes.
  std::vector<CellShape> shapes_at(const std::vector<Index>& voxels);
  void forget_box() { blurred_ = {}; }

 private:
  template <class T>
  T widened(T nodes, Index reaches) const;
  Index reaches_before(Index round) const { return 1 + 2 * (round_ - round); }
  Box source_of(const Box& chosen) const;
  Offset blur_halo(bool spills) const;
  void keep_blurred(Volume blurred, const Box& held, const Box& chosen, const Box* shown);
  void load_blurred(const Box& box);
  Demand demand_on_input(const Demand& demand) const;

  void start_frames(Range frames);
  void vote_round_by_round();
  Grid<Voter> load_voters(const Box& box, Index round);
  Grid<Voter> choose_voters(const Box& chosen, const Box* shown);
  void measure_noise(View<const float> in, const Box& held);
  void mark_non_finite(View<const float> values);
  void clear_marked(View<float> scores);

  const Step& step_;
  Backend& backend_;
  const CellPlan& plan_;
  const VoteModel& model_;
  Index round_;
  std::vector<Voter>& heaviest_;
  Extent grid_;
  Voting voting_;
  Resampler reduce_, enlarge_;
  std::vector<Offset> noise_stretches_;  // Their first voxels.
  Demand demand_;
  MeasureShapes rays_;
  Offset ray_halo_;  // In nodes.
  std::vector<Box> expected_;

  // Of the frame in hand.
  Range frames_;
  std::vector<float> noise_;
  Voter known_heaviest_ = 0, lightest_ = 0, lightest_on_finer_scale_ = 0;
  bool has_non_finite_ = false;
  std::vector<ScratchImage> parked_;  // The voters before the even rounds, and before the odd.
  std::optional<PixelBuffer> marks_;  // Of the block's voxels that are not finite.
  std::optional<ScratchImage> parked_blur_;
  Volume blurred_;  // Round the block, for its shapes.
};

}  // namespace gpuimg
