#include "core/io/kept_rows.hpp"

#include <cstring>

namespace gpuimg {

void KeptRows::read(const ImageInfo& info, Range rows, std::byte* out, const Decode& decode,
                    bool only_whole) {
  const Range all{0, info.extent.y};
  const Index row_bytes = info.extent.x * info.channels * size_of(info.type);
  if (rows.begin < rows_.begin || rows.end > rows_.end) {
    if (rows == all) {
      decode(all, out);
      return;
    }
    if (rows.begin < rows_.begin) skipped_ += rows.begin;
    // Slabs that keep going back would take quadratic time, so they cost memory instead. The few
    // jumps of a border that wraps round stay below this.
    const bool keeps_going_back = skipped_ > 4 * all.size() + 2 * given_;
    keep(only_whole || keeps_going_back ? all : rows, row_bytes, decode);
  }
  std::memcpy(out, memory_.get() + (rows.begin - rows_.begin) * row_bytes, rows.size() * row_bytes);
  given_ += rows.size();
}

void KeptRows::keep(Range rows, Index row_bytes, const Decode& decode) {
  HostMemory fresh = allocate_host(rows.size() * row_bytes);
  Index reused = 0;
  if (rows.begin >= rows_.begin && rows.begin < rows_.end) {
    reused = rows_.end - rows.begin;
    std::memcpy(fresh.get(), memory_.get() + (rows.begin - rows_.begin) * row_bytes,
                reused * row_bytes);
  }
  memory_.reset();
  rows_ = {};
  decode({rows.begin + reused, rows.end}, fresh.get() + reused * row_bytes);
  memory_ = std::move(fresh);
  rows_ = rows;
}

}  // namespace gpuimg
