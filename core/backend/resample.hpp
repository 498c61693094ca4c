#pragma once

#include <cstdint>

#include "core/backend/atomics.hpp"
#include "core/backend/convert_value.hpp"
#include "core/image/extent.hpp"
#include "core/image/view.hpp"

namespace gpuimg {

// A blur along one axis that also changes the grid. Output i is the weighted mean of the finite
// values among `taps` inputs from first[i] on, and NaN where there is none.
struct Resample {
  View<const float> in;
  View<float> out;
  int axis = 0;
  int taps = 0;
  const Index* first = nullptr;
  const float* weights = nullptr;  // `taps` for each output, with a sum of 1.
  Index in_origin = 0;             // Of `in` along the axis, in the terms of `first`.
  std::uint32_t* saw_non_finite = nullptr;

  constexpr Extent extent() const { return out.extent; }
  constexpr Index stride() const { return axis == 0 ? 1 : axis == 1 ? in.pitch : in.plane; }
  constexpr const float* source(Offset p) const {
    const Index along = first[p[axis]] - in_origin;
    return in.row(axis == 1 ? along : p.y, axis == 2 ? along : p.z) + (axis == 0 ? along : p.x);
  }

  // Differences from one of the values are summed, so that a flat image stays exactly flat.
  GPUIMG_HOST_DEVICE void operator()(Index x, Index y, Index z) const {
    const float* values = source({x, y, z});
    const float* weight = weights + (axis == 0 ? x : axis == 1 ? y : z) * taps;
    const Index step = stride();
    const float base = values[taps / 2 * step];
    float sum = 0;
    for (int i = 0; i < taps; ++i) sum += weight[i] * (values[i * step] - base);
    out.row(y, z)[x] = is_finite(sum) ? base + sum : mean_of_finite(values, weight);
  }

  GPUIMG_HOST_DEVICE float mean_of_finite(const float* values, const float* weight) const {
    raise_to(saw_non_finite, 1U);
    double sum = 0, total = 0;
    for (int i = 0; i < taps; ++i) {
      if (!is_finite(values[i * stride()])) continue;
      sum += double{weight[i]} * values[i * stride()];
      total += weight[i];
    }
    return static_cast<float>(sum / total);
  }
};

}  // namespace gpuimg
