#include "cuda/bias.cuh"

#include "core/image/bias_model.hpp"
#include "cuda/for_each_voxel.cuh"

namespace gpuimg::cuda {
namespace {

constexpr int threads = 128;

// The fit's steps are few calls with long loops, so each gets a thread of its own.
template <class Step>
__global__ void __launch_bounds__(threads)
    step_kernel(const __grid_constant__ Step step, Extent extent) {
  const Index index = Index{blockIdx.x} * threads + threadIdx.x;
  if (index >= extent.voxels()) return;
  const Offset p = voxel_at(index, extent);
  step(p.x, p.y, p.z);
}

template <class Step>
void launch(const Device& device, const Step& step) {
  device.launch(step_kernel<Step>, ceil_div(step.extent().voxels(), threads), threads, 0, step,
                step.extent());
}

// Fixing the usual case lets the compiler drop the others' code, and their registers.
template <int Degree>
struct CorrectByRows {
  ApplyField step;
  __device__ void operator()(Index quad, Index y, Index z) const {
    ApplyField fixed = step;
    fixed.product = FieldProduct::corrected;
    fixed.factor.degree = Degree;
    fixed.is_logarithm = Degree == SmoothPart::degree;
    fixed.shift.terms = nullptr;
    __builtin_assume(fixed.factor.rows.data != nullptr);
    fixed(quad, y, z);
  }
};

void launch(const Device& device, const ApplyField& step) {
  const Extent extent = step.extent();
  if (step.product != FieldProduct::corrected || step.shift.terms != nullptr ||
      step.factor.rows.data == nullptr) {
    for_each_voxel(device, extent, step);
  } else if (step.is_logarithm) {
    for_each_voxel(device, extent, CorrectByRows<SmoothPart::degree>{step});
  } else {
    for_each_voxel(device, extent, CorrectByRows<PolynomialPart::highest_degree>{step});
  }
}

}  // namespace

void CudaBias::apply(const BiasStep& step) {
  std::visit([&](const auto& chosen) { launch(device_, chosen); }, step);
}

}  // namespace gpuimg::cuda
