#include <Eigen/Cholesky>

#include "core/image/view.hpp"
#include "core/ops/bias/field_renderer.hpp"
#include "core/ops/bias/fit.hpp"
#include "core/ops/bias/pair_equations.hpp"

namespace gpuimg {
namespace {

// Measured on planted fields and real scans: see docs/biascorrect.md.
constexpr double pair_grains = 5;
constexpr double same_tissue_within = 0.055;  // In level.
// Bending has two penalties. The gentle one holds for a field of the usual deviation, and eases for
// a stronger one.
constexpr double gentle_stiffness = 2.5e-5, gentle_power = 2.3;
constexpr double usual_strength = 0.07, least_strength = 0.008, strength_power = 0.4;
// The steep one sets in where fewer pairs than this agree: such tissue is too uneven to show a fine
// field.
constexpr double steep_stiffness = 3e-6, steep_power = 4;
constexpr double doubtful_agreement = 0.6, agreement_width = 0.03;
constexpr double thin_below_grains = 50;
// A small brain's. With less to go by, anatomy passes for shading, so the field is made stiffer.
constexpr double ample_volume = 120'000, scarcity_power = 0.8;

constexpr int most_rounds = 60;
// The change in a round, as the deviation over the nodes' box.
constexpr double settled_within = 1.5e-3, roughly_within = 2e-2;
constexpr double stale_after = 0.03;  // So much change calls for a new matrix.
constexpr double clamp_margin = 0.2;

// The mean square of a term over the box.
double norm_of(Powers term) {
  return 1.0 / ((2 * term[0] + 1) * (2 * term[1] + 1) * (2 * term[2] + 1));
}

// What a term's bending costs under each penalty.
struct Bending {
  double gentle, steep;

  explicit Bending(double bending)
      : gentle(std::pow(bending, gentle_power)), steep(std::pow(bending, steep_power)) {}
};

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
      bendings_.emplace_back(bending_of(all[i]));
    }
    if (terms_.empty()) throw too_few_to_fit();
    part_ = {nodes.to_voxels.origin,
             nodes.to_voxels({static_cast<double>(extent.x - 1), static_cast<double>(extent.y - 1),
                              static_cast<double>(extent.z - 1)}),
             0, std::vector<double>(all.size())};
  }

  BiasFit run(double stiffness, const BiasModel* start, bool is_rough) {
    Offset distances;
    for (int axis = 0; axis < 3; ++axis)
      distances[axis] =
          std::max<Index>(std::min<Index>(std::llround(pair_grains * nodes_.grain[axis]),
                                          nodes_.extent()[axis] - 1),
                          1);
    PairEquations equations(backend_, nodes_, distances, terms_);
    const auto sharpness = static_cast<float>(0.5 / (same_tissue_within * same_tissue_within));
    render({.smooth = part_});
    const double all_pairs = equations.take(field_.view, 0).weight;
    PairEquations::Sums sums = equations.take(field_.view, sharpness);
    if (!(sums.weight > 0)) throw too_few_to_fit();
    BiasFit fit{.criterion_before = 1 - sums.weight / all_pairs};
    FieldSummary summary;
    if (start != nullptr) {
      render(*start);
      summary = summarise();
      sums = equations.take(field_.view, sharpness, true);
    }

    stiffness *= std::pow(std::max(ample_volume / nodes_.volume, 1.0), scarcity_power);
    for (; !fit.converged && fit.iterations < most_rounds && sums.weight > 0; ++fit.iterations) {
      const double variance = summary.nodes == 0 ? usual_strength * usual_strength
                                                 : summary.squares / summary.nodes -
                                                       std::pow(summary.sum / summary.nodes, 2);
      const Scales scales{
          sums.weight,
          stiffness * gentle_stiffness *
              std::pow(
                  usual_strength * usual_strength / (variance + least_strength * least_strength),
                  strength_power),
          stiffness * steep_stiffness /
              (1 + std::exp((sums.weight / all_pairs - doubtful_agreement) / agreement_width))};
      if (!scales.are_near(factored_) || moved_ > stale_after) factor(equations.products(), scales);
      fit.converged = step(sums, scales) < (is_rough ? roughly_within : settled_within);
      render({.smooth = part_});
      summary = summarise();
      if (!fit.converged || !is_rough) sums = equations.take(field_.view, sharpness);
    }
    if (summary.nodes == 0) throw too_few_to_fit();
    fit.criterion_after = 1 - sums.weight / all_pairs;
    part_.constant = std::log(summary.corrected_mass / summary.mass);
    fit.model = {.smooth = part_,
                 .clamp = {{std::exp(-summary.highest - part_.constant - clamp_margin),
                            std::exp(-summary.lowest - part_.constant + clamp_margin)}}};
    return fit;
  }

 private:
  // What sets the matrix's size.
  struct Scales {
    double weight = 0, gentle = 0, steep = 0;

    double penalty(Bending bending) const {
      return gentle * bending.gentle + steep * bending.steep;
    }
    // Then an older matrix leads to the same field, for a fraction of a round's work.
    bool are_near(const Scales& other) const {
      const Bending finest_bending(36);
      const auto near = [](double a, double b) { return a < 1.2 * b && b < 1.5 * a; };
      return near(weight, other.weight) && near(gentle, other.gentle) &&
             near(penalty(finest_bending), other.penalty(finest_bending));
    }
  };

  // A thin slab is no freer to bend across its few planes than a whole volume is over as many.
  double bending_of(Powers term) const {
    double bending = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double thinness =
          thin_below_grains * nodes_.grain[axis] / static_cast<double>(nodes_.extent()[axis]);
      bending += term[axis] * (term[axis] + 1) / 2.0 * std::max(thinness, 1.0);
    }
    return bending;
  }

  void factor(const std::vector<float>& products, const Scales& scales) {
    const auto count = std::ssize(terms_);
    // The matrix only steers the steps, so floats lead to the same field, in half the time.
    Eigen::MatrixXf matrix(count, count);
    const auto share = static_cast<float>(1 / scales.weight);
    auto product = products.begin();
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j <= i; ++j) matrix(i, j) = *product++ * share;
      matrix(i, i) +=
          static_cast<float>(std::min(scales.penalty(bendings_[i]) * norm_of(terms_[i]), 1e30));
    }
    if (factors_.compute(matrix).info() != Eigen::Success) throw too_few_to_fit();
    factored_ = scales;
    moved_ = 0;
  }

  // Returns how far the field was off. Reweighting falls short or overshoots, so the stride is set
  // by how the last step did (Aitken).
  double step(const PairEquations::Sums& sums, const Scales& scales) {
    const auto count = std::ssize(terms_);
    Eigen::VectorXd pulls(count);
    for (Index i = 0; i < count; ++i)
      pulls[i] = sums.pulls[i] / sums.weight -
                 scales.penalty(bendings_[i]) * norm_of(terms_[i]) * part_.weights[places_[i]];
    const Eigen::VectorXd change = factors_.solve(pulls.cast<float>()).cast<double>();
    Eigen::VectorXd scaled(count);
    for (Index i = 0; i < count; ++i) scaled[i] = change[i] * std::sqrt(norm_of(terms_[i]));
    if (last_change_.size() > 0) {
      const Eigen::VectorXd fall = last_change_ - scaled;
      const double wanted = stride_ * last_change_.dot(fall) / fall.squaredNorm();
      stride_ = wanted > 0 ? std::clamp(wanted, 0.5, 2.0) : 1;
    }
    for (Index i = 0; i < count; ++i) part_.weights[places_[i]] += stride_ * change[i];
    last_change_ = scaled;
    moved_ += stride_ * scaled.norm();
    return scaled.norm();
  }

  void render(const BiasModel& model) {
    FieldRenderer(backend_, model, {}, nodes_.to_voxels)
        .render(FieldProduct::polynomial, Box::whole(nodes_.extent()), {}, field_.view);
  }

  FieldSummary summarise() {
    const Extent extent = nodes_.extent();
    const Grid<FieldSummary> rows(backend_.memory(), {extent.rows()});
    backend_.bias().apply(
        SummariseRows{nodes_.levels.view, nodes_.masses.view, field_.view, rows.view.data});
    return total_of(backend_, rows);
  }

  Backend& backend_;
  const BiasNodes& nodes_;

  Volume field_;
  std::vector<Powers> terms_;        // Those that the nodes can fix.
  std::vector<std::size_t> places_;  // Theirs among the model's.
  std::vector<Bending> bendings_;
  Eigen::LLT<Eigen::MatrixXf> factors_;
  Scales factored_;
  double moved_ = 0;  // Since then.
  Eigen::VectorXd last_change_;
  double stride_ = 1;
  SmoothPart part_;
};

}  // namespace

BiasFit fit_smooth(Backend& backend, const BiasNodes& nodes, double stiffness,
                   const BiasModel* start, bool is_rough) {
  return SmoothFit(backend, nodes).run(stiffness, start, is_rough);
}

}  // namespace gpuimg
