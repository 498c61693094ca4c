#include "core/ops/ivote3.hpp"

#include <fmt/core.h>

#include <mutex>

#include "core/ops/cell_search.hpp"
#include "core/ops/vote_calibration.hpp"

namespace gpuimg {
namespace {

// In radii, and measured on labelled and generated images: see docs/ivote3.md.
constexpr double default_sigma = 0.2, default_conn = 0.6, vote_smoothing = 0.17;
constexpr double volume_reach = 2, picture_reach = 1.6, fading = 0.7;
constexpr double reference_reach = 1.5;  // Where every voxel votes, and no vote fades.
// Nodes in a radius, beyond which edge voters take a coarser grid than the voxels.
constexpr double volume_nodes = 3.5, picture_nodes = 7;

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
                .rule = {.threshold = options.threshold, .subvoxel = options.subvoxel},
                .warn = subject.warn};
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

class Ivote3 final : public Detector {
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
    return facts;
  }

  double estimated_ms(const Subject& subject, Index /*channels*/, Backend& /*cpu*/) const override {
    const CellPlan plan = make_plan(options_, subject);
    double for_each_voxel = plan.shape.edges_only ? 4e-5 : 2e-4;
    for (int axis = 0; axis < 3; ++axis)
      for_each_voxel *= (1.5 * plan.shape.reach[axis] + 1) / plan.step[axis];
    return (1e-5 + for_each_voxel / 200 * options_.iterations) *
           static_cast<double>(subject.image.extent.voxels());
  }

  std::unique_ptr<Search> plan(const Subject& subject, Backend& backend) const override {
    const CellPlan plan = make_plan(options_, subject);
    const std::scoped_lock lock(mutex_);
    if (!model_ || modelled_ != plan.shape) model(plan.shape, backend);
    return make_cell_search(plan, *model_, backend);
  }

 private:
  void model(const VoteShape& shape, Backend& backend) const {
    auto model = std::make_unique<VoteModel>(VoteModel{Cones(shape)});
    Voting voting(backend, shape, model->cones);
    model->ball_votes = votes_for_ball(backend, shape, voting);
    if (!(model->ball_votes > 0)) {
      throw Error(
          "with these settings even a perfect cell gets no votes; give a larger --radius or a "
          "smaller --sigma");
    }
    if (!options_.threshold) model->noise_votes = votes_for_noise(backend, shape, voting);
    model_ = std::move(model);
    modelled_ = shape;
  }

  Ivote3Options options_;
  mutable std::mutex mutex_;
  mutable VoteShape modelled_;
  mutable std::unique_ptr<const VoteModel> model_;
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

std::string votes_of_round(Index round) { return fmt::format("votes of round {}", round); }

std::unique_ptr<Detector> make_ivote3(const Ivote3Options& options) {
  options.validate();
  return std::make_unique<Ivote3>(options);
}

}  // namespace gpuimg
