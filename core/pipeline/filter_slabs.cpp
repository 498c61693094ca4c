#include "core/pipeline/filter_slabs.hpp"

namespace gpuimg {

FilterSlabs plan_filter_slabs(const SlabWorker& worker, const Verifier* verifier,
                              const ImageInfo& input, const ImageInfo& output) {
  Backend& backend = worker.backend();
  const auto stored = [&](Extent slab) {
    return worker.input_extent_for(slab).voxels() * voxel_bytes(input) +
           slab.voxels() * voxel_bytes(output);
  };
  // Negative if such slabs do not fit, with `copies` of their stored pixels on the host.
  const auto spare = [&](Extent slab, Index copies) -> Index {
    const Index computing = stored(slab) + worker.compute_bytes(slab) +
                            (verifier != nullptr ? verifier->bytes_needed(slab, input) : 0);
    if (computing > backend.memory().limit()) return -1;
    if (verifier != nullptr && computing > verifier->memory_limit()) return -1;
    const Index left = backend.host_memory().limit() - (copies - 1) * stored(slab);
    if (backend.computes_in_host_memory() || verifier != nullptr) return left - computing;
    // Scratch passes through the host on its way to and from a device.
    return left - stored(slab) -
           (worker.task().needs_first_pass(slab) ? 4 * volume_bytes(slab) : 0);
  };
  // The slab is at least `times` as deep as the halo that is read again for it.
  const auto outweighs_halo = [&](Extent slab, Index times) {
    const Index read = worker.input_extent_for(slab).rows();
    return slab.rows() >= times * (read - slab.rows());
  };

  const SlabPlan largest(output.extent, [&](Extent slab) { return spare(slab, 1) >= 0; });
  const FilterSlabs in_turn{largest, false, spare(largest.largest(), 1)};
  // Timed runs are to have the machine to themselves, and scratch is best kept in memory.
  if (verifier != nullptr || worker.is_timed() ||
      worker.task().needs_first_pass({output.extent.x})) {
    return in_turn;
  }
  // A volume that fits is cut too if it is large: that overlaps its stages, and spares fresh pages.
  constexpr Index large = Index{1} << 30, comfortable = Index{256} << 20;
  const bool is_small = largest.count() == 1 && stored(output.extent) <= large;
  if (is_small) {
    const Index left = spare(output.extent, 2);
    return output.frames > 1 && left >= 0 ? FilterSlabs{largest, true, left} : in_turn;
  }
  if (spare({output.extent.x}, 2) < 0) return in_turn;
  const SlabPlan smaller(output.extent, [&](Extent slab) {
    return spare(slab, 2) >= 0 &&
           (stored(slab) <= comfortable || slab.z == 1 || !outweighs_halo(slab, 4));
  });
  const bool is_worth_it =
      smaller.count() == largest.count() || outweighs_halo(smaller.largest(), 1);
  return is_worth_it ? FilterSlabs{smaller, true, spare(smaller.largest(), 2)} : in_turn;
}

}  // namespace gpuimg
