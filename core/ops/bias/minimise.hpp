#pragma once

#include <Eigen/Core>

#include <functional>

namespace gpuimg {

struct Minimum {
  Eigen::VectorXd place;
  double first_value = 0, value = 0;
  int iterations = 0;
  bool converged = false;
};

// BFGS from 0, with a line search that halves. `cost` also fills in the gradient. No step is longer
// than `longest_step`, and it has converged when one is shorter than a thousandth of that.
inline Minimum minimise(
    Eigen::Index size, double longest_step,
    const std::function<double(const Eigen::VectorXd&, Eigen::VectorXd&)>& cost) {
  constexpr int most_iterations = 200;
  Minimum best{Eigen::VectorXd::Zero(size)};
  Eigen::VectorXd gradient(size), next_gradient(size);
  best.first_value = best.value = cost(best.place, gradient);
  Eigen::MatrixXd inverse_hessian = Eigen::MatrixXd::Identity(size, size) * longest_step;
  for (; best.iterations < most_iterations; ++best.iterations) {
    Eigen::VectorXd step = -inverse_hessian.lazyProduct(gradient);
    if (step.norm() > longest_step) step *= longest_step / step.norm();
    double value = 0;
    for (;; step /= 2) {
      best.converged = !(step.norm() > longest_step / 1000);
      if (best.converged) return best;
      value = cost(best.place + step, next_gradient);
      if (value <= best.value + 1e-4 * step.dot(gradient)) break;
    }
    const Eigen::VectorXd change = next_gradient - gradient,
                          mapped = inverse_hessian.lazyProduct(change);
    if (const double curvature = step.dot(change); curvature > 0) {
      const Eigen::VectorXd half =
          ((1 + change.dot(mapped) / curvature) / 2 * step - mapped) / curvature;
      inverse_hessian += half.lazyProduct(step.transpose()) + step.lazyProduct(half.transpose());
    }
    best.place += step;
    best.value = value;
    gradient = next_gradient;
  }
  return best;
}

}  // namespace gpuimg
