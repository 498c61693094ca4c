#pragma once

#include <functional>

#include "core/image/host_memory.hpp"
#include "core/image/image_info.hpp"

namespace gpuimg {

// Gives any rows of an interleaved picture from a decoder that only runs forward. It keeps the last
// slab, which saves starting again for the next one's halo.
class KeptRows {
 public:
  // Starts again by itself for rows that it has passed.
  using Decode = std::function<void(Range rows, std::byte* out)>;

  // With `only_whole`, the decoder is asked for nothing less than all rows.
  void read(const ImageInfo& info, Range rows, std::byte* out, const Decode& decode,
            bool only_whole = false);

 private:
  void keep(Range rows, Index row_bytes, const Decode& decode);

  HostMemory memory_;
  Range rows_;
  Index given_ = 0, skipped_ = 0;  // Rows handed out, and rows decoded only to get past them.
};

}  // namespace gpuimg
