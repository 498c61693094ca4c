#include "core/ops/bias/field_renderer.hpp"
#include "core/ops/bias/fit.hpp"
#include "core/ops/bias/minimise.hpp"

// Likar et al., IEEE Transactions on Medical Imaging, 2001. The samples are few, so it runs on the
// host.
namespace gpuimg {
namespace {

using Eigen::ArrayXf;
using Eigen::MatrixXf;
using Eigen::VectorXd;
using Eigen::VectorXf;

constexpr Index most_samples = 40'000;
constexpr Index bins = 1024;
constexpr double bins_in_mean = 160, smoothing_bins = 1.5;
// On the mean square of the change. It keeps noise from bending the field.
constexpr double regularisation_weight = 3;

struct Sample {
  Vector3 place;
  float value, share;
};

// What the nodes say, in the polynomials' coordinates.
struct Survey {
  std::vector<Sample> samples;  // Evenly among those with a level.
  std::vector<double> moments;  // Each monomial's mean over all of them, weighted by mass.
};

template <class Visit>
void for_each_monomial(const std::vector<Powers>& terms, Vector3 place, Visit visit) {
  std::array<std::array<double, PolynomialPart::highest_degree + 1>, 3> powers{{{1}, {1}, {1}}};
  for (int axis = 0; axis < 3; ++axis) {
    for (std::size_t i = 1; i < powers[axis].size(); ++i)
      powers[axis][i] = powers[axis][i - 1] * place[axis];
  }
  for (Index i = 0; const auto [x, y, z] : terms)
    visit(i++, powers[0][x] * powers[1][y] * powers[2][z]);
}

Survey survey(Backend& backend, const BiasNodes& nodes, Extent scan, int degree) {
  const View<const float> layout = nodes.levels.view;
  const auto on_host = [&](const Volume& volume) {
    return backend.to_host(volume.view.data, layout.plane * layout.extent.z);
  };
  const std::vector<float> masses = on_host(nodes.masses), levels = on_host(nodes.levels),
                           flatness = on_host(nodes.flatness), weights = on_host(nodes.weights);
  const VoxelMap coordinates = polynomial_coordinates(scan);
  const std::vector<Powers> terms = powers_up_to(degree);
  Survey found{.moments = std::vector<double>(terms.size())};
  double mass = 0;
  for (Index n = 0; n < layout.extent.voxels(); ++n) {
    const Offset p = voxel_at(n, layout.extent);
    const Index i = p.z * layout.plane + p.y * layout.pitch + p.x;
    if (masses[i] == 0) continue;
    const Vector3 place = coordinates(nodes.to_voxels(
        {static_cast<double>(p.x), static_cast<double>(p.y), static_cast<double>(p.z)}));
    mass += masses[i];
    // Borders of tissues blur the histogram.
    const float share = (std::pow(flatness[i] / std::sqrt(weights[i]), 0.25F) + 1e-6F) * weights[i];
    for_each_monomial(terms, place,
                      [&](Index term, double value) { found.moments[term] += masses[i] * value; });
    if (std::isfinite(levels[i])) found.samples.push_back({place, std::exp(levels[i]), share});
  }
  for (double& moment : found.moments) moment /= mass;
  const Index all = std::ssize(found.samples), kept = std::min(all, most_samples);
  for (Index i = 0; i < kept; ++i) found.samples[i] = found.samples[i * all / kept];
  found.samples.resize(kept);
  return found;
}

// One part's monomials at the samples, made orthonormal there. Those that the samples cannot tell
// from earlier ones are dropped.
class Basis {
 public:
  // Each monomial is centred on its mean under `centring`, so that none changes the samples' mean.
  Basis(const std::vector<Sample>& samples, int degree, const ArrayXf& centring) : degree_(degree) {
    const std::vector<Powers> terms = powers_up_to(degree);
    const Index rows = std::ssize(samples), count = std::ssize(terms);
    Eigen::MatrixXd columns(rows, count);
    for (Index i = 0; i < rows; ++i)
      for_each_monomial(terms, samples[i].place,
                        [&](Index j, double value) { columns(i, j) = value; });
    means_ = (centring / centring.sum()).matrix().cast<double>().transpose() * columns;
    columns.rowwise() -= means_;
    to_weights_.setIdentity(count, count);
    Index kept = 0;
    for (Index j = 0; j < count; ++j) {
      const double before = columns.col(j).norm();
      for (Index k = 0; k < kept; ++k) {
        const double overlap = columns.col(k).dot(columns.col(j)) / static_cast<double>(rows);
        columns.col(j) -= overlap * columns.col(k);
        to_weights_.col(j) -= overlap * to_weights_.col(k);
      }
      const double length = columns.col(j).norm() / std::sqrt(rows);
      if (length < 1e-4 || columns.col(j).norm() < 1e-3 * before) continue;
      columns.col(kept) = columns.col(j) / length;
      to_weights_.col(kept++) = to_weights_.col(j) / length;
    }
    columns_ = columns.leftCols(kept).cast<float>();
  }

  Index size() const { return columns_.cols(); }
  ArrayXf at_samples(const VectorXd& amounts) const { return columns_ * amounts.cast<float>(); }
  VectorXd gradient(const ArrayXf& slopes) const {
    return (columns_.transpose() * slopes.matrix()).cast<double>();
  }

  std::optional<PolynomialPart> part(const VectorXd& amounts) const {
    if (degree_ == 0) return std::nullopt;
    const VectorXd weights = to_weights_.leftCols(size()) * amounts;
    return PolynomialPart{
        degree_, {weights.begin(), weights.end()}, {means_.begin(), means_.end()}};
  }

 private:
  int degree_;
  MatrixXf columns_;
  Eigen::MatrixXd to_weights_;
  Eigen::RowVectorXd means_;
};

std::vector<double> smoothed(const std::vector<double>& values) {
  constexpr Index reach = 5;
  std::vector<double> out(bins);
  for (Index step = -reach; step <= reach; ++step) {
    const double weight = std::exp(-std::pow(static_cast<double>(step) / smoothing_bins, 2) / 2) /
                          (2.5066 * smoothing_bins);
    for (Index i = std::max<Index>(-step, 0); i < std::min(bins, bins - step); ++i)
      out[i] += weight * values[i + step];
  }
  return out;
}

// Of values whose mean is 1, by a smoothed histogram with linear binning. `slopes` gets the
// derivative by each value.
double entropy(const ArrayXf& values, const ArrayXf& shares, ArrayXf& slopes) {
  const ArrayXf places =
      ((values + 1) * static_cast<float>(bins_in_mean)).max(0).min(bins - 1.001F);
  std::vector<double> density(bins);
  for (Index i = 0; i < values.size(); ++i) {
    const auto bin = static_cast<Index>(places[i]);
    const double onward = shares[i] * (places[i] - static_cast<float>(bin));
    density[bin] += shares[i] - onward;
    density[bin + 1] += onward;
  }
  density = smoothed(density);
  double total = 0;
  for (double& share : density) {
    const double surprise = -std::log(share + 1e-12);
    total += share * surprise;
    share = surprise;
  }
  const std::vector<double> surprises = smoothed(density);
  slopes.resize(values.size());
  for (Index i = 0; i < values.size(); ++i) {
    const auto bin = static_cast<Index>(places[i]);
    slopes[i] =
        static_cast<float>(shares[i] * bins_in_mean * (surprises[bin + 1] - surprises[bin]));
  }
  return total;
}

}  // namespace

BiasFit fit_polynomial(Backend& backend, const BiasNodes& nodes, Extent scan, int degree,
                       int add_degree, double stiffness) {
  const Survey found = survey(backend, nodes, scan, degree);
  const Index count = std::ssize(found.samples);
  if (count < 8) throw too_few_to_fit();
  ArrayXf values(count), shares(count);
  for (Index i = 0; i < count; ++i) {
    values[i] = found.samples[i].value;
    shares[i] = found.samples[i].share;
  }
  shares /= shares.sum();
  const float mean = (values * shares).sum();
  values /= mean;
  const Basis factors(found.samples, degree, values * shares),
      shifts(found.samples, add_degree, shares);
  const auto factor_at = [&](const VectorXd& amounts) -> ArrayXf {
    return 1 + factors.at_samples(amounts.head(factors.size()));
  };
  const auto spread_of = [&](const ArrayXf& some) {
    return std::sqrt(((some - 1).square() * shares).sum()) + 1e-6F;
  };
  const float spread = spread_of(values);

  const Minimum minimum = minimise(
      factors.size() + shifts.size(), 0.03, [&](const VectorXd& amounts, VectorXd& gradient) {
        const ArrayXf corrected =
            values * factor_at(amounts) + shifts.at_samples(amounts.tail(shifts.size()));
        // A shift could lower the entropy by flattening the image, so then the spread is held.
        const float stretch = add_degree > 0 ? spread / spread_of(corrected) : 1;
        const ArrayXf centred = (corrected - 1) * stretch;
        ArrayXf slopes;
        const double cost = entropy(centred + 1, shares, slopes);
        if (add_degree > 0)
          slopes = stretch *
                   (slopes - centred * shares * ((slopes * centred).sum() / (spread * spread)));
        gradient << factors.gradient(slopes * values), shifts.gradient(slopes);
        gradient += 2 * stiffness * regularisation_weight * amounts;
        return cost + stiffness * regularisation_weight * amounts.squaredNorm();
      });

  BiasFit fit{{.multiplicative = factors.part(minimum.place.head(factors.size())),
               .additive = shifts.part(minimum.place.tail(shifts.size()) * mean * nodes.unit)},
              minimum.iterations,
              minimum.converged,
              minimum.first_value,
              minimum.value};
  if (auto& part = fit.model.additive) {
    std::ranges::fill(part->corrections, 0);
    const std::vector<Powers> terms = powers_up_to(add_degree);
    for (const Sample& sample : found.samples) {
      for_each_monomial(terms, sample.place, [&](Index i, double value) {
        part->corrections[i] += value / static_cast<double>(count);
      });
    }
  }
  if (auto& part = fit.model.multiplicative) {
    // The same field to a constant factor, which now keeps the mean of all voxels.
    double scale = 1;
    for (std::size_t i = 0; i < part->weights.size(); ++i)
      scale += part->weights[i] * (found.moments[i] - part->corrections[i]);
    for (double& weight : part->weights) weight /= scale;
    for (std::size_t i = 0; fit.model.additive && i < fit.model.additive->weights.size(); ++i)
      fit.model.additive->weights[i] /= scale;
    part->corrections = found.moments;
    const ArrayXf factor = factor_at(minimum.place);
    fit.model.clamp = {std::max(0.8 * factor.minCoeff() / scale, 0.05),
                       1.25 * factor.maxCoeff() / scale};
  }
  return fit;
}

}  // namespace gpuimg
