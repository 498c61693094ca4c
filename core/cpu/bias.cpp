#include "core/cpu/bias.hpp"

#include "core/base/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/bias.cpp"
#include <hwy/foreach_target.h>  // Must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gpuimg::HWY_NAMESPACE {

// Flattened, so that the compiler vectorises the shared code for this instruction set.
template <class Step>
HWY_FLATTEN HWY_NOINLINE void run_range(const Step step, Range range) {
  const Extent extent = step.extent();
  for (Index done = range.begin; done < range.end;) {
    const Offset p = voxel_at(done, extent);
    const Index count = std::min(extent.x - p.x, range.end - done);
    for (Index x = p.x; x < p.x + count; ++x) step(x, p.y, p.z);
    done += count;
  }
}

void run_step(const BiasStep& step, Range range) {
  std::visit([range](const auto& chosen) { run_range(chosen, range); }, step);
}

}  // namespace gpuimg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpuimg {

HWY_EXPORT(run_step);

void CpuBias::apply(const BiasStep& step) {
  constexpr Index call_cost = 64;
  const Index calls = std::visit([](const auto& chosen) { return chosen.extent().voxels(); }, step);
  parallel_ranges(calls, call_cost, [&](Range range) {
    HWY_DYNAMIC_DISPATCH(run_step)(step, range);
  });
}

}  // namespace gpuimg
#endif
