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
  const Index pitch = pitch_for(extent.x);
  return {std::move(buffer),
          {data, extent, pitch, pool.is_on_host() ? plane_for(extent) : pitch * extent.y}};
}

}  // namespace gpuimg
