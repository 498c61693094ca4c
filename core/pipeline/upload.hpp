#pragma once

#include "core/io/slab_io.hpp"
#include "core/ops/backend.hpp"

namespace gpuimg {

// Pixels cross the bus in the file's own type. Nothing where the host computes.
inline std::optional<PixelBuffer> copy_to(Backend& backend, const Pixels& stored) {
  if (backend.computes_in_host_memory()) return std::nullopt;
  PixelBuffer copy(backend.memory(), stored);
  backend.upload(stored.data, copy.pixels.data, stored.bytes());
  return copy;
}

}  // namespace gpuimg
