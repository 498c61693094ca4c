#pragma once

#include "core/image/memory_pool.hpp"
#include "core/image/view.hpp"

namespace gpuimg {

// One float32 channel that owns its memory in a back end.
struct Volume {
  Buffer memory;
  View<float> view;
};

inline Volume make_volume(MemoryPool& pool, Extent extent) {
  Buffer buffer = pool.allocate(volume_bytes(extent));
  auto* data = reinterpret_cast<float*>(buffer.get());
  return {std::move(buffer), {data, extent, pitch_for(extent.x), plane_for(extent)}};
}

}  // namespace gpuimg
