#include <Eigen/Cholesky>

#include "core/image/view.hpp"
#include "core/ops/bias/field_renderer.hpp"
#include "core/ops/bias/fit.hpp"
#include "core/ops/bias/pair_equations.hpp"

namespace gpuimg {
namespace {

// Measured on planted fields and a real scan: see docs/biascorrect.md.
constexpr double pair_grains = 4;
constexpr double same_tissue_within = 0.048;  // In level.
constexpr double stiffness = 2.5e-5, bending_power = 2.3;
// A strong field may bend more. The stiffness holds for one of this deviation.
constexpr double usual_strength = 0.07, least_strength = 0.008, strength_power = 0.4;
constexpr double thin_below_grains = 50;
// A small brain's. With less to go by, anatomy passes for shading, so the field is made stiffer.
constexpr double ample_volume = 120'000;

constexpr int most_rounds = 40;
constexpr double settled_within =
    1e-3;  // The change in a round, as the deviation over the nodes' box.
constexpr double clamp_margin = 0.2;

// The mean square of a term over the box.
double norm_of(Powers term) {
  return 1.0 / ((2 * term[0] + 1) * (2 * term[1] + 1) * (2 * term[2] + 1));
}

class SmoothFit {
 public:
  SmoothFit(Backend& backend, const BiasNodes& nodes)
      : backend_(backend), nodes_(nodes), field_(backend.make_volume(nodes.extent())) {
    const Extent extent = nodes.extent();
    const std::vector<Powers> all = powers_up_to(SmoothPart::degree);
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (all[i][0] >= extent.x || all[i][1] >= extent.y || all[i][2] >= extent.z) continue;
      terms_.push_back(all[i]);
      places_.push_back(i);
    }
    if (terms_.empty()) throw too_few_to_fit();
    part_ = {nodes.to_voxels.origin,
             nodes.to_voxels({static_cast<double>(extent.x - 1), static_cast<double>(extent.y - 1),
                              static_cast<double>(extent.z - 1)}),
             0, std::vector<double>(all.size())};
  }

  BiasFit run() {
    Offset distances;
    for (int axis = 0; axis < 3; ++axis) {
      distances[axis] =
          std::max<Index>(std::min<Index>(std::llround(pair_grains * nodes_.grain[axis]),
                                          nodes_.extent()[axis] - 1),
                          1);
    }
    const PairEquations equations(backend_, nodes_, distances, terms_);
    const auto sharpness = static_cast<float>(0.5 / (same_tissue_within * same_tissue_within));
    FieldSummary summary = render();
    const double all_pairs = equations.take(field_.view, 0).weight;
    PairEquations::Sums sums = equations.take(field_.view, sharpness);
    if (!(sums.weight > 0)) throw too_few_to_fit();

    const double scarcity = std::pow(std::max(ample_volume / nodes_.volume, 1.0), 1.5);

    BiasFit fit{.criterion_before = 1 - sums.weight / all_pairs};
    for (; !fit.converged && fit.iterations < most_rounds && sums.weight > 0; ++fit.iterations) {
      const double variance =
          summary.squares / summary.nodes - std::pow(summary.sum / summary.nodes, 2);
      const double weakness =
          fit.iterations == 0
              ? 1
              : usual_strength * usual_strength / (variance + least_strength * least_strength);
      fit.converged =
          step(sums, stiffness * scarcity * std::pow(weakness, strength_power)) < settled_within;
      summary = render();
      sums = equations.take(field_.view, sharpness);
    }
    fit.criterion_after = 1 - sums.weight / all_pairs;
    part_.constant = std::log(summary.corrected_mass / summary.mass);
    fit.model = {.smooth = part_,
                 .clamp = {{std::exp(-summary.highest - part_.constant - clamp_margin),
                            std::exp(-summary.lowest - part_.constant + clamp_margin)}}};
    return fit;
  }

 private:
  // A thin slab is no freer to bend across its few planes than a whole volume is over as many.
  double bending_of(Powers term) const {
    double bending = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double thinness =
          thin_below_grains * nodes_.grain[axis] / static_cast<double>(nodes_.extent()[axis]);
      bending += term[axis] * (term[axis] + 1) / 2.0 * std::max(thinness, 1.0);
    }
    return std::pow(bending, bending_power) * norm_of(term);
  }

  // Returns how far the field moved.
  double step(const PairEquations::Sums& sums, double penalty) {
    const auto count = std::ssize(terms_);
    Eigen::MatrixXd matrix(count, count);
    Eigen::VectorXd pulls(count);
    auto product = sums.products.begin();
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j <= i; ++j) matrix(j, i) = *product++ / sums.weight;
      const double bending = penalty * bending_of(terms_[i]);
      matrix(i, i) += bending;
      pulls[i] = sums.pulls[i] / sums.weight - bending * part_.weights[places_[i]];
    }
    const Eigen::LLT<Eigen::MatrixXd, Eigen::Upper> factors(matrix);
    if (factors.info() != Eigen::Success) throw too_few_to_fit();
    const Eigen::VectorXd change = factors.solve(pulls);
    double moved = 0;
    for (Index i = 0; i < count; ++i) {
      part_.weights[places_[i]] += change[i];
      moved += change[i] * change[i] * norm_of(terms_[i]);
    }
    return std::sqrt(moved);
  }

  FieldSummary render() {
    const Extent extent = nodes_.extent();
    FieldRenderer(backend_, {.smooth = part_}, {}, nodes_.to_voxels)
        .render(FieldProduct::polynomial, Box::whole(extent), {}, field_.view);
    const Grid<FieldSummary> rows(backend_.memory(), {extent.rows()});
    backend_.bias().apply(
        SummariseRows{nodes_.levels.view, nodes_.masses.view, field_.view, rows.view.data});
    FieldSummary total;
    for (const FieldSummary& row : backend_.to_host(rows.view.data, extent.rows())) total.add(row);
    return total;
  }

  Backend& backend_;
  const BiasNodes& nodes_;
  Volume field_;
  std::vector<Powers> terms_;        // Those that the nodes can fix.
  std::vector<std::size_t> places_;  // Theirs among the model's.
  SmoothPart part_;
};

}  // namespace

BiasFit fit_smooth(Backend& backend, const BiasNodes& nodes) {
  return SmoothFit(backend, nodes).run();
}

}  // namespace gpuimg
