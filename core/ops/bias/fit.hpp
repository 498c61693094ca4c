#pragma once

#include "core/image/bias_model.hpp"
#include "core/ops/bias/nodes.hpp"

namespace gpuimg {

struct BiasFit {
  BiasModel model;
  Index iterations = 0;
  bool converged = false;
  double criterion_before = 0, criterion_after = 0;  // Lower is better.
};

// Both keep the mean of the nodes' voxels, and throw NothingToFit where those are too few.

// Makes nodes agree that lie a short way apart in the same tissue. The criterion is the share of
// such pairs that do not.
// It may `start` from an earlier fit, and one that `is_rough` only serves to find the foreground.
BiasFit fit_smooth(Backend& backend, const BiasNodes& nodes, double stiffness,
                   const BiasModel* start, bool is_rough);

// Minimises the entropy of the corrected values. A degree of 0 leaves that part out.
BiasFit fit_polynomial(Backend& backend, const BiasNodes& nodes, Extent scan, int degree,
                       int add_degree, double stiffness);

inline NothingToFit too_few_to_fit() {
  return NothingToFit("too few voxels lie together to fit a field to; give a larger mask");
}

}  // namespace gpuimg
