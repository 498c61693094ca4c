#pragma once

#include "core/backend/backend.hpp"
#include "core/image/bias_model.hpp"
#include "core/image/geometry.hpp"
#include "core/ops/bias/primitives.hpp"

namespace gpuimg {

// P₀ to P_degree, each by its coefficients of 1, u, u² and so on.
std::vector<std::vector<double>> legendre_polynomials(int degree);

// To the arguments of a model's polynomials, from the voxels of the grid that it was made on.
VoxelMap polynomial_coordinates(Extent grid);
VoxelMap smooth_coordinates(const SmoothPart& smooth);

// A model, made ready for one grid on one back end.
class FieldRenderer {
 public:
  // `to_model` leads from that grid to the model's own, which has `model_extent`.
  FieldRenderer(Backend& backend, const BiasModel& model, Extent model_extent,
                const VoxelMap& to_model);

  static Index work_bytes(Extent block);
  // `in` is needed only for the corrected scan.
  void render(FieldProduct product, const Box& box, View<const float> in, View<float> out) const;

 private:
  Backend& backend_;
  Buffer factor_terms_, shift_terms_;
  ApplyField step_;
};

}  // namespace gpuimg
