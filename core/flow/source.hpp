#pragma once

#include <algorithm>
#include <vector>

#include "core/image/image_info.hpp"
#include "core/image/view.hpp"

namespace gpuimg {

// How the boxes of one pull follow each other. They go through a frame with x the fastest axis.
enum class Order {
  tiled,        // Each voxel is asked for once.
  overlapping,  // They share their halos.
  wrapping,     // And those at a face need the opposite face.
};

// What a sink is going to ask of a source.
struct Demand {
  Extent block;      // The largest box, in one frame.
  Index frames = 1;  // In one box.
  Order order = Order::tiled;
  bool overlaps_stages =
      false;            // The next block is read, and the last written, while one computes.
  bool spills = false;  // A step with rounds parks its state between them, for less halo.

  Extent extent() const { return {block.x, block.y, block.z * frames}; }
  Demand of(Extent other, Order least = Order::tiled) const {
    return {other, frames, std::max(order, least), overlaps_stages, spills};
  }
  bool operator==(const Demand&) const = default;
};

// What one block takes, with all that lies upstream. Times come from fixed models, so that no plan
// hangs on a clock or on the number of threads. On the CPU they are those of one core.
struct Cost {
  static constexpr Index impossible = Index{1} << 58;

  // Bytes of the back end's memory.
  Index peak = 0;    // While the block is made.
  Index result = 0;  // Of those, what the caller is left with.
  Index held = 0;    // Beside them, all the time.
  // Bytes elsewhere.
  Index host = 0;
  Index parked = 0;  // In scratch.

  double compute_ms = 0, copy_ms = 0;  // These grow with a halo.
  double overhead_ms = 0;              // Short reads and writes, and trips to scratch.

  bool needs_frame = false;  // The block cannot be made without work on all of its frame.

  // With one more step, which makes `made` bytes of the result and needs `work` bytes for that.
  Cost then(Index made, Index work, double ms) const {
    Cost more = *this;
    more.peak = std::max(peak, result + made + work);
    more.result = made;
    more.compute_ms += ms;
    return more;
  }
  Cost operator+(const Cost& other) const {
    return {
        peak + other.peak,       result + other.result,           held + other.held,
        host + other.host,       parked + other.parked,           compute_ms + other.compute_ms,
        copy_ms + other.copy_ms, overhead_ms + other.overhead_ms, needs_frame || other.needs_frame};
  }
};

// An image that is made on demand, as float32 in a back end's memory. A file is a source, and a
// filter is a source that reads another. It must not outlive the one that it reads.
class Source {
 public:
  explicit Source(ImageInfo info) : info_(std::move(info)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // The type is that of the file at the chain's start.
  const ImageInfo& info() const { return info_; }

  virtual Cost cost(const Demand& demand) const = 0;
  // Names the boxes that read() will be asked for, in their order, so that a file can be read
  // ahead. With none, it lets go of what it holds.
  virtual void expect(const Demand& demand, std::vector<Box> boxes) = 0;
  // A box's channels are best read one after the other. The result must not be changed, and if it
  // is lent, it lasts until the next call. Its planes lie as make_volume() puts them.
  virtual Volume read(const Box& box, Index channel) = 0;

  // Whether read() takes `luma` for a channel.
  virtual bool mixes_luma() const { return false; }

 protected:
  ImageInfo info_;
};

}  // namespace gpuimg
