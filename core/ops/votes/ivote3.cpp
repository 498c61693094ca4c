#include "core/ops/votes/ivote3.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "core/base/parallel.hpp"
#include "core/base/parallel_sort.hpp"
#include "core/ops/votes/cell_threshold.hpp"
#include "core/ops/votes/vote_source.hpp"

namespace gpuimg {
namespace {

// In radii, and measured on labelled and generated images: see docs/ivote3.md.
constexpr double default_sigma = 0.2, default_conn = 0.6, vote_smoothing = 0.17;
constexpr double volume_reach = 2, picture_reach = 1.6, fading = 0.7;
constexpr double reference_reach = 1.5;  // Where every voxel votes, and no vote fades.
// Nodes in a radius, beyond which edge voters take a coarser grid than the voxels.
constexpr double volume_nodes = 3.5, picture_nodes = 7;

// Above the best peak of the calibration's small sample, so that billions of voxels of noise stay
// below it.
constexpr double noise_margin = 1.8;

double narrowing(const Ivote3Options& options) {
  return options.d_phi.value_or(options.phi / options.iterations);
}

Vector3 checked_radius(const Ivote3Options& options, const Subject& subject) {
  const Vector3 radius = options.radius.in_voxels(subject, "--radius");
  const Extent whole = subject.frame_extent();
  for (int axis = 0; axis < 3; ++axis) {
    if (radius[axis] > 0 || whole[axis] == 1) continue;
    throw Error(fmt::format(
        "--radius is 0 along {}, where the image has {} voxels; give the cells' radius there{}",
        "xyz"[axis], whole[axis], axis == 2 ? ", or add --per-plane" : ""));
  }
  if (whole.voxels() == 1)
    throw Error("it has a single voxel, so there is nothing to vote on; check the file");
  return radius;
}

CellPlan make_plan(const Ivote3Options& options, const Subject& subject) {
  const bool edges = options.voters == Voters::edges;
  CellPlan plan{.whole = subject.frame_extent(),
                .radius = checked_radius(options, subject),
                .shape = {.edges_only = edges, .fading = edges ? fading : 0},
                .is_dark = options.polarity == Polarity::dark,
                .checks_shape = options.check_shape || !options.threshold,
                .rule = {.threshold = options.threshold, .subvoxel = options.subvoxel}};
  const bool is_flat = std::ranges::count(plan.radius, 0.0) > 0;
  const auto in_voxels = [&](const std::optional<Lengths>& given, const char* name, double radii) {
    const auto [x, y, z] = plan.radius;
    return given ? given->in_voxels(subject, name) : Vector3{radii * x, radii * y, radii * z};
  };
  const Vector3 sigma = in_voxels(options.sigma, "--sigma", default_sigma);
  const Vector3 reach = in_voxels(options.reach, "--reach",
                                  !edges    ? reference_reach
                                  : is_flat ? picture_reach
                                            : volume_reach);
  plan.rule.radius = rounded(in_voxels(options.conn, "--conn", default_conn));

  for (int axis = 0; axis < 3; ++axis) {
    const double radius = plan.radius[axis];
    const double step =
        edges ? std::max(1.0, radius / (is_flat ? picture_nodes : volume_nodes)) : 1;
    plan.step[axis] = step;
    if (radius == 0) continue;
    // Rounded, so that all radii on a coarser grid share one shape.
    const auto in_nodes = [&](double voxels) { return std::round(voxels / step * 1e6) / 1e6; };
    plan.shape.radius[axis] = std::max(in_nodes(radius), 1e-6);
    plan.shape.reach[axis] = in_nodes(reach[axis]);
    plan.shape.sigma[axis] = in_nodes(std::max(sigma[axis], (step - 1) / 2));
    if (edges) plan.shape.smoothing[axis] = std::max(0.5, in_nodes(vote_smoothing * radius));
    if (!options.conn) plan.rule.radius[axis] = std::max<Index>(plan.rule.radius[axis], 1);
  }
  if (plan.rule.radius == Offset{}) {
    throw Error(
        "--conn comes to 0 voxels along every axis, so nothing is a peak; give a larger one");
  }
  if (plan.whole.x < 3 && !options.threshold) {
    throw Error("its rows are too short to measure their noise; give --threshold");
  }
  for (int round = 0; round < options.iterations; ++round) {
    plan.shape.half_angles.push_back(options.phi - round * narrowing(options));
  }
  return plan;
}

class CellSearch final : public PointSearch {
 public:
  CellSearch(const Step& step, const CellPlan& plan, std::shared_ptr<VoteModel> model)
      : step_(step),
        plan_(plan),
        plan_of_votes_(plan),
        model_(std::move(model)),
        heaviest_(step.input.info().frames),
        thresholds_(heaviest_.size()),
        votes_(step, plan_, *model_, last_round(), heaviest_),
        finder_(step.work, votes_, plan.rule) {
    plan_of_votes_.checks_shape = false;
  }

  void prepare() override { model_->calibrate(step_.work.backend, !plan_.rule.threshold); }
  Cost cost(const Demand& demand) const override { return finder_.cost(demand); }
  Traits traits() const override { return {plan_.radius, plan_.is_dark}; }

  void run(const Demand& demand, Range images, Points& points) override {
    std::vector<Peaks> peaks = find(demand, images);
    // Where images cannot share one scale of votes, they go one by one.
    for (Index image = images.begin; std::ssize(peaks) < images.size(); ++image)
      peaks.push_back(std::move(find(demand, {image, image + 1}).front()));
    votes_.forget_box();
    if (demand.spills) votes_.expect({}, {});  // Frees the scratch.
    finder_.to_points(std::move(peaks), images.begin, points);
  }

  void save_blocks(const Demand& demand, const std::vector<Box>& boxes) override {
    save_blocks(demand, boxes, plan_.rule.threshold);
  }

  Facts results() const override { return threshold_facts(thresholds_); }

  std::unique_ptr<Source> side_image(const Side& side, float /*white*/) override {
    return std::make_unique<VoteSource>(step_, plan_of_votes_, *model_,
                                        side.kind == Side::votes ? last_round() : side.round,
                                        heaviest_);
  }

 private:
  using Peaks = PeakFinder::Peaks;
  using KnownShapes = std::vector<std::pair<Index, CellShape>>;  // By voxel.

  Index last_round() const { return std::ssize(plan_.shape.half_angles) - 1; }

  struct Found {
    std::vector<Peaks> peaks;  // For each image; none where they cannot share one scale of votes.
    std::vector<double> noise;
    KnownShapes known;
  };

  // The noise and the heaviest voter are known only after the last block. So the blocks go by what
  // is known so far, and where that proves to have mattered, they go again.
  static constexpr float early_share = 0.5;  // Of the threshold so far.

  void note_shapes(const std::vector<Index>& voxels, KnownShapes& known) {
    if (!plan_.checks_shape) return;
    for (auto voxel = voxels.begin(); const CellShape& shape : votes_.shapes_at(voxels))
      known.emplace_back(*voxel++, shape);
  }

  Found search(const Demand& demand, Range images) {
    const float share = demand.block == plan_.whole || demand.spills ? 1 : early_share;
    for (std::optional<float> least = plan_.rule.threshold;;) {
      Found found;
      float highest = lowest_value;
      const auto threshold_so_far = [&] {
        found.noise = votes_.noise();
        const float threshold = least.value_or(share * floor_for(std::ranges::min(found.noise)));
        highest = std::max(highest, threshold);
        return threshold;
      };
      found.peaks = finder_.find(demand, images, {threshold_so_far, [&](const auto& voxels) {
                                                    note_shapes(voxels, found.known);
                                                  }});
      if (images.size() > 1 &&
          (!votes_.is_exact() ||
           std::ranges::any_of(found.noise, std::bind_front(&CellSearch::is_drowned, this))))
        return {};
      least = floor_for(std::ranges::min(found.noise));
      if (highest <= *least && votes_.is_exact()) return found;
    }
  }

  void save_blocks(const Demand& demand, const std::vector<Box>& boxes,
                   std::optional<float> least) {
    const bool is_cut = boxes.front().extent() != plan_.whole;
    // One shard's part may be all tissue, and much noisier than the frame.
    const double guess = !least && is_cut && step_.work.checkpoints->is_shared()
                             ? votes_.guess_noise(boxes.front().frame)
                             : 0;
    std::vector<float> threshold(1);
    KnownShapes known;
    const auto threshold_so_far = [&] {
      const double noise = votes_.noise().front();
      return threshold[0] = least.value_or(
                 (is_cut ? early_share : 1) *
                 floor_for(guess > 0 && (noise == 0 || guess < noise) ? guess : noise));
    };
    finder_.save_blocks(demand, boxes,
                        {threshold_so_far, [&](const auto& voxels) { note_shapes(voxels, known); },
                         [&](BlockRecord& record) {
                           record.put(threshold);
                           votes_.save_census(record);
                           record.put(std::exchange(known, {}));
                         }});
  }

  // Here only the blocks for which it mattered go again.
  Found load_blocks(const Demand& demand, Index image) {
    Checkpoints& saved = *step_.work.checkpoints;
    for (;;) {
      Found found;
      std::vector<float> thresholds;
      std::vector<std::pair<Box, VoteSource::Scale>> blocks;
      const auto load = [&](const Box& box, BlockRecord& record) {
        record.append_to(thresholds);
        blocks.emplace_back(box, votes_.load_census(record));
        record.append_to(found.known);
      };
      votes_.start_loading(image);
      found.peaks = finder_.find(demand, {image, image + 1}, {.load = load});
      found.noise = votes_.noise();
      const float least = floor_for(found.noise.front());
      for (std::size_t i = 0; i < blocks.size(); ++i) {
        if (thresholds.at(i) > least || !votes_.was_exact(blocks[i].second))
          saved.forget(blocks[i].first);
      }
      const std::vector<Box> again = saved.missing(Box::whole(plan_.whole, image), demand);
      if (again.empty()) return found;
      save_blocks(demand, again, least);
    }
  }

  std::vector<Peaks> find(const Demand& demand, Range images) {
    Found found = step_.work.checkpoints != nullptr ? load_blocks(demand, images.begin)
                                                    : search(demand, images);
    std::vector<Peaks> peaks = std::move(found.peaks);
    const std::vector<double>& noise = found.noise;
    if (peaks.empty()) return {};
    if (is_drowned(noise.front()))
      step_.warn(
          "some values are so far from the rest that they drown its votes; set no-data values to "
          "NaN");
    for (Index i = 0; i < images.size(); ++i) {
      const float floor = floor_for(noise[i]);
      std::erase_if(peaks[i], [&](const Peak& peak) { return peak.value <= floor; });
      thresholds_[images.begin + i] = floor;
    }
    finder_.keep_inside(step_, images.begin, peaks);
    if (plan_.rule.threshold) dropped_.threshold = thresholds_.front();
    if (!plan_.checks_shape) return peaks;
    const std::vector<CellShape> shapes = shapes_of(peaks, std::move(found.known));
    std::span rest(shapes);
    for (Index image = images.begin; Peaks & own : peaks)
      keep_cells(own, std::exchange(rest, rest.subspan(own.size())), image++);
    return peaks;
  }

  // In a frame that is cut they were measured block by block. Else the block is still at hand.
  std::vector<CellShape> shapes_of(const std::vector<Peaks>& peaks, KnownShapes known) {
    std::vector<Index> voxels;
    for (Index first = 0; const Peaks& own : peaks) {
      for (const Peak& peak : own) voxels.push_back(first + peak.voxel);
      first += plan_.whole.voxels();
    }
    if (known.empty()) return votes_.shapes_at(voxels);
    constexpr auto voxel_of = &KnownShapes::value_type::first;
    parallel_sort(known, [](const auto& a, const auto& b) { return a.first < b.first; });
    std::vector<CellShape> shapes(voxels.size());
    parallel_ranges(std::ssize(voxels), 64, [&](Range part) {
      for (Index i = part.begin; i < part.end; ++i)
        shapes[i] = std::ranges::lower_bound(known, voxels[i], {}, voxel_of)->second;
    });
    return shapes;
  }

  float floor_for(double noise) const {
    return plan_.rule.threshold.value_or(
        static_cast<float>(noise * (noise_margin * model_->noise_votes * votes_.noise_gain() *
                                    (1 / model_->ball_votes))));
  }

  // Weights have some 32 bits below the heaviest.
  bool is_drowned(double noise) const {
    return noise > 0 && exponent_of(votes_.heaviest()) - 127 > std::log2(noise) + 28;
  }

  // Raises the image's threshold from the noise floor, unless one was given.
  void keep_cells(Peaks& peaks, std::span<const CellShape> shapes, Index image) {
    double& threshold = thresholds_[image];
    if (!plan_.rule.threshold) {
      std::vector<float> scores(peaks.size());
      std::ranges::transform(peaks, scores.begin(), &Peak::value);
      threshold = static_cast<float>(cell_threshold(scores, shapes, threshold, step_.warn));
    }
    DroppedPeaks dropped;
    const bool is_shown = image == 0 && step_.is_previewed;
    std::erase_if(peaks, [&](const Peak& peak) {
      const bool is_weak = peak.value <= threshold;
      if (!is_weak && shapes[&peak - peaks.data()].is_cell(peak.value)) return false;
      if (is_shown) (is_weak ? dropped.weak : dropped.misshapen).push_back(peak.value);
      return true;
    });
    // Just below the lowest score that was kept, so that --threshold keeps that one too.
    if (!plan_.rule.threshold && !peaks.empty())
      threshold = std::nextafter(peaks.back().value, lowest_value);
    dropped.threshold = threshold;
    if (is_shown) dropped_ = std::move(dropped);
  }

  const Step& step_;
  CellPlan plan_, plan_of_votes_;
  std::shared_ptr<VoteModel> model_;
  std::vector<Voter> heaviest_;     // For each image.
  std::vector<double> thresholds_;  // Likewise.
  VoteSource votes_;
  PeakFinder finder_;
};

class Ivote3 final : public Operation {
 public:
  explicit Ivote3(Ivote3Options options) : options_(std::move(options)) {}

  Facts parameters() const override {
    Facts facts{{"radius", options_.radius.text()},
                {"polarity", std::string(polarity_names[static_cast<int>(options_.polarity)])},
                {"voters", std::string(voters_names[static_cast<int>(options_.voters)])},
                {"phi", options_.phi},
                {"d_phi", narrowing(options_)},
                {"iterations", Index{options_.iterations}},
                {"subvoxel", options_.subvoxel}};
    if (options_.sigma) facts.emplace_back("sigma", options_.sigma->text());
    if (options_.reach) facts.emplace_back("reach", options_.reach->text());
    if (options_.conn) facts.emplace_back("conn", options_.conn->text());
    if (options_.threshold) facts.emplace_back("threshold", *options_.threshold);
    if (options_.check_shape) facts.emplace_back("check_shape", true);
    return facts;
  }

  Traits traits() const override { return {Product::points, true}; }

  std::unique_ptr<Stage> attach(const Step& step) const override {
    const CellPlan plan = make_plan(options_, step);
    const std::scoped_lock lock(mutex_);
    if (!model_ || model_->shape != plan.shape) model_ = std::make_shared<VoteModel>(plan.shape);
    return std::make_unique<CellSearch>(step, plan, model_);
  }

 private:
  Ivote3Options options_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<VoteModel> model_;  // The latest.
};

}  // namespace

void Ivote3Options::validate() const {
  if (radius.values == Vector3{})
    throw UsageError("--radius is 0; give the cells' typical radius, such as 7 or 5um");
  if (!(phi > 0 && phi <= 180)) {
    throw UsageError(
        fmt::format("--phi is {}; give a half-angle in degrees, above 0 and at most 180", phi));
  }
  if (!(narrowing(*this) >= 0 && narrowing(*this) <= 180)) {
    throw UsageError(fmt::format(
        "--d-phi is {}; give the degrees that the cone loses in each round", narrowing(*this)));
  }
  if (phi - (iterations - 1) * narrowing(*this) <= 0) {
    throw UsageError(
        fmt::format("the cone closes before the last of {} rounds, as --phi {} loses --d-phi {} in "
                    "each; give a "
                    "--d-phi below {:.4g}, or fewer --iterations",
                    iterations, phi, narrowing(*this), phi / (iterations - 1)));
  }
  if (threshold && std::isnan(*threshold)) {
    throw UsageError("--threshold is not a number; give a contrast in the file's own units");
  }
}

std::unique_ptr<Operation> make_ivote3(const Ivote3Options& options) {
  options.validate();
  return std::make_unique<Ivote3>(options);
}

}  // namespace gpuimg
