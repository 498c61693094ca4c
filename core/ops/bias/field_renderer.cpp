#include "core/ops/bias/field_renderer.hpp"

#include "core/image/view.hpp"

namespace gpuimg {
namespace {

class Terms {
 public:
  Terms(int degree, double constant) : side_(degree + 1), values_(side_ * side_ * side_) {
    values_[0] = constant;
  }

  void add(Powers powers, double value) {
    values_[(powers[0] * side_ + powers[1]) * side_ + powers[2]] += value;
  }
  std::vector<float> floats() const { return {values_.begin(), values_.end()}; }

 private:
  Index side_;
  std::vector<double> values_;
};

std::vector<float> terms_of(const PolynomialPart& part, double constant) {
  Terms terms(PolynomialPart::highest_degree, constant);
  const std::vector<Powers> powers = powers_up_to(part.degree);
  for (std::size_t i = 0; i < part.weights.size(); ++i) {
    terms.add(powers[i], part.weights[i]);
    terms.add({}, -part.weights[i] * part.corrections[i]);
  }
  return terms.floats();
}

std::vector<float> terms_of(const SmoothPart& part) {
  static const auto legendre = legendre_polynomials(SmoothPart::degree);
  Terms terms(SmoothPart::degree, part.constant);
  for (std::size_t n = 0; const auto [x, y, z] : powers_up_to(SmoothPart::degree)) {
    for (int i = x; i >= 0; i -= 2) {
      for (int j = y; j >= 0; j -= 2) {
        for (int k = z; k >= 0; k -= 2)
          terms.add({i, j, k}, part.weights[n] * legendre[x][i] * legendre[y][j] * legendre[z][k]);
      }
    }
    ++n;
  }
  return terms.floats();
}

Polynomial placed(const Buffer& terms, int degree, const VoxelMap& to_model,
                  const VoxelMap& coordinates) {
  Polynomial polynomial{as<float>(terms), degree};
  const Vector3 origin = coordinates(to_model.origin);
  for (int i = 0; i < 3; ++i) {
    polynomial.origin[i] = static_cast<float>(origin[i]);
    for (int axis = 0; axis < 3; ++axis) {
      const double step = to_model.steps[axis][i];
      // Headers hold directions as floats, so equal grids differ by this much.
      polynomial.steps[axis][i] =
          std::abs(step) < 1e-7 ? 0 : static_cast<float>(step * coordinates.steps[i][i]);
    }
  }
  return polynomial;
}

}  // namespace

std::vector<std::vector<double>> legendre_polynomials(int degree) {
  std::vector all(degree + 1, std::vector<double>(degree + 1));
  all[0][0] = 1;
  for (int n = 1; n <= degree; ++n) {
    for (int i = 0; i <= n; ++i) {
      all[n][i] =
          ((i > 0 ? (2 * n - 1) * all[n - 1][i - 1] : 0) - (n > 1 ? (n - 1) * all[n - 2][i] : 0)) /
          n;
    }
  }
  return all;
}

VoxelMap polynomial_coordinates(Extent grid) {
  VoxelMap map;
  for (int axis = 0; axis < 3; ++axis) {
    const Index middle = grid[axis] / 2;
    map.steps[axis][axis] = 2 / static_cast<double>(grid[axis]);
    map.origin[axis] = -map.steps[axis][axis] * static_cast<double>(middle);
  }
  return map;
}

VoxelMap smooth_coordinates(const SmoothPart& smooth) {
  VoxelMap map;
  for (int axis = 0; axis < 3; ++axis) {
    const double length = smooth.last[axis] - smooth.first[axis];
    map.steps[axis][axis] = length > 0 ? 2 / length : 0;
    map.origin[axis] = -map.steps[axis][axis] * (smooth.first[axis] + length / 2);
  }
  return map;
}

FieldRenderer::FieldRenderer(Backend& backend, const BiasModel& model, Extent model_extent,
                             const VoxelMap& to_model)
    : backend_(backend) {
  constexpr double largest = std::numeric_limits<float>::max();
  const auto [low, high] = model.clamp.value_or(std::array{-largest, largest});
  step_ = {.is_logarithm = model.smooth.has_value(),
           .low = static_cast<float>(low),
           .high = static_cast<float>(high)};
  if (model.smooth) {
    factor_terms_ = backend.to_back_end(terms_of(*model.smooth));
    step_.factor =
        placed(factor_terms_, SmoothPart::degree, to_model, smooth_coordinates(*model.smooth));
    step_.factor.bound = 1;
    return;
  }
  const VoxelMap coordinates = polynomial_coordinates(model_extent);
  factor_terms_ = backend.to_back_end(terms_of(model.multiplicative.value_or(PolynomialPart{}), 1));
  step_.factor = placed(factor_terms_, PolynomialPart::highest_degree, to_model, coordinates);
  if (!model.additive) return;
  shift_terms_ = backend.to_back_end(terms_of(*model.additive, 0));
  step_.shift = placed(shift_terms_, PolynomialPart::highest_degree, to_model, coordinates);
}

Index FieldRenderer::work_bytes(Extent block) {
  return Grid<float>::bytes({SmoothPart::degree + 2, block.y, block.z});
}

void FieldRenderer::render(FieldProduct product, const Box& box, View<const float> in,
                           View<float> out) const {
  ApplyField step = step_;
  step.product = product;
  step.corner = box.corner();
  step.in = in;
  step.out = out;
  const auto tabulate = [&](Polynomial& polynomial) -> Grid<float> {
    if (polynomial.terms == nullptr || polynomial.steps[0][1] != 0 || polynomial.steps[0][2] != 0)
      return {};
    Grid<float> rows(backend_.memory(), {polynomial.degree + 1, box.y.size(), box.z.size()});
    polynomial.rows = rows.view;
    backend_.bias().apply(TakeRowCoefficients{polynomial, step.corner});
    return rows;
  };
  const Grid<float> factor_rows = tabulate(step.factor), shift_rows = tabulate(step.shift);
  backend_.bias().apply(step);
}

}  // namespace gpuimg
