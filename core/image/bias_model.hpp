#pragma once

#include <optional>
#include <vector>

#include "core/image/geometry.hpp"

namespace gpuimg {

using Powers = std::array<int, 3>;

// Those of total degree 1 to `degree`: by degree, then by falling power of x, then of y.
inline std::vector<Powers> powers_up_to(int degree) {
  std::vector<Powers> all;
  for (int total = 1; total <= degree; ++total) {
    for (int x = total; x >= 0; --x) {
      for (int y = total - x; y >= 0; --y) all.push_back({x, y, total - x - y});
    }
  }
  return all;
}

// b = Σ weights[i] × (monomial[i] − corrections[i]), in X = 2 (x − nx div 2) / nx and its like.
struct PolynomialPart {
  static constexpr int highest_degree = 4;

  int degree = 1;
  std::vector<double> weights, corrections;
};

// log(field) = constant + Σ weights[i] × a product of Legendre polynomials. Their arguments run
// from −1 at voxel `first` to 1 at `last`, and stay so beyond.
struct SmoothPart {
  static constexpr int degree = 8;

  Vector3 first{}, last{};
  double constant = 0;
  std::vector<double> weights;
};

struct VoxelGrid {
  Extent extent;
  Geometry geometry;
};

// Either `smooth`, or one or both of the polynomials.
struct BiasModel {
  std::optional<SmoothPart> smooth;
  std::optional<PolynomialPart> multiplicative, additive;
  std::optional<std::array<double, 2>> clamp;  // Of the factor that the scan is multiplied by.
  std::optional<VoxelGrid> grid;               // That it was fitted on.
};

}  // namespace gpuimg
