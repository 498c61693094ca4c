#pragma once

#include "core/image/slab_plan.hpp"
#include "core/pipeline/verifier.hpp"

namespace gpuimg {

struct FilterSlabs {
  SlabPlan plan;
  bool is_overlapped;  // There is room to read and write while computing.
  Index spare_bytes;   // What the host has left for scratch.
};

// How a filter's frames are cut. It depends on sizes and memory limits alone.
FilterSlabs plan_filter_slabs(const SlabWorker& worker, const Verifier* verifier,
                              const ImageInfo& input, const ImageInfo& output);

}  // namespace gpuimg
