#include "core/ops/bias/pair_equations.hpp"

#include "core/image/view.hpp"
#include "core/ops/bias/field_renderer.hpp"

namespace gpuimg {
namespace {

constexpr int polynomials = SmoothPart::degree + 1;

constexpr std::uint8_t number_of_two(int a, int b) {
  return static_cast<std::uint8_t>(std::max(a, b) * (std::max(a, b) + 1) / 2 + std::min(a, b));
}
constexpr std::uint8_t plain_one = polynomials;  // A function that is 1 for every pair.

std::array<double, polynomials> legendre_at(Index node, Index nodes) {
  static const auto coefficients = legendre_polynomials(SmoothPart::degree);
  const double u =
      nodes > 1 ? 2 * static_cast<double>(node) / static_cast<double>(nodes - 1) - 1 : 0;
  std::array<double, polynomials> values{};
  for (int n = 0; n < polynomials; ++n) {
    for (int i = n; i >= 0; --i) values[n] = values[n] * u + coefficients[n][i];
  }
  return values;
}

}  // namespace

PairEquations::PairEquations(Backend& backend, const BiasNodes& nodes, Offset distances,
                             const std::vector<Powers>& terms)
    : backend_(backend), nodes_(nodes), distances_(distances) {
  std::vector<FunctionProduct> twos, ones;
  for (const Powers& a : terms) {
    ones.push_back({static_cast<std::uint8_t>(a[0]), static_cast<std::uint8_t>(a[1]),
                    static_cast<std::uint8_t>(a[2]), 1});
    for (const Powers& b : std::span(terms).first(ones.size())) {
      twos.push_back(
          {number_of_two(a[0], b[0]), number_of_two(a[1], b[1]), number_of_two(a[2], b[2])});
    }
  }
  ones.push_back({plain_one, plain_one, plain_one});  // It sums the weights.
  const Extent extent = nodes.extent();
  pairs_ = Grid<float>(backend.memory(), {extent.x, extent.y, 6 * extent.z});
  twos_ = tabulate(true, twos);
  ones_ = tabulate(false, ones);
}

PairEquations::Functions PairEquations::tabulate(
    bool in_twos, const std::vector<FunctionProduct>& products) const {
  Functions functions{
      .width = round_up(in_twos ? number_of_two(polynomials, 0) : plain_one + 1, functions_at_once),
      .products = backend_.to_back_end(products),
      .count = std::ssize(products)};
  for (int axis = 0; axis < 3; ++axis) {
    const Index length = nodes_.extent()[axis];
    std::vector<float> table(3 * length * functions.width);
    for (Index row = 0; row < 3 * length; ++row) {
      auto values = legendre_at(row % length, length);
      if (row / length == axis) {  // Along its own axis, a pair sees a difference.
        const auto further =
            legendre_at(std::min(row % length + distances_[axis], length - 1), length);
        std::ranges::transform(further, values, values.begin(), std::minus{});
      }
      float* out = &table[row * functions.width];
      for (int a = 0; a < polynomials; ++a) {
        if (!in_twos) out[a] = static_cast<float>(values[a]);
        for (int b = 0; b <= a && in_twos; ++b)
          out[number_of_two(a, b)] = static_cast<float>(values[a] * values[b]);
      }
      if (!in_twos) out[plain_one] = 1;
    }
    functions.tables[axis] = backend_.to_back_end(table);
  }
  return functions;
}

std::vector<float> PairEquations::sum(View<const float> pairs, const Functions& functions) const {
  const Index width = functions.width, depth = nodes_.extent().z;
  const auto table = [&](int axis) {
    const Index length = nodes_.extent()[axis];
    return FunctionTable{
        as<float>(functions.tables[axis]), {width, length, 3}, width, width * length};
  };
  const Grid<float> along_x(backend_.memory(), {pairs.extent.y, width, pairs.extent.z});
  const Grid<float> along_y(backend_.memory(), {width, width, pairs.extent.z});
  const Grid<float> out(backend_.memory(), {functions.count});
  backend_.bias().apply(SumAgainst{pairs, depth, table(0), along_x.view});
  backend_.bias().apply(SumAgainst{along_x.view, depth, table(1), along_y.view});
  backend_.bias().apply(SumProducts{along_y.view, table(2), as<FunctionProduct>(functions.products),
                                    functions.count, out.view.data});
  return backend_.to_host(out.view.data, functions.count);
}

PairEquations::Sums PairEquations::take(View<const float> field, float sharpness,
                                        bool is_from_zero) {
  backend_.bias().apply(WeighPairs{nodes_.levels.view, nodes_.flatness.view, field, distances_,
                                   sharpness, is_from_zero, weights(), pulls()});
  const std::vector<float> all = sum(pairs_.view, ones_);
  return {{all.begin(), all.end() - 1}, all.back()};
}

std::vector<float> PairEquations::products() const { return sum(weights(), twos_); }

}  // namespace gpuimg
