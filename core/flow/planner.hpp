#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <vector>

#include "core/backend/jpeg_codec.hpp"
#include "core/flow/checkpoints.hpp"
#include "core/flow/clock.hpp"
#include "core/flow/scratch.hpp"
#include "core/flow/source.hpp"

namespace gpuimg {

// The memory that a plan may use.
struct Budget {
  Index back_end = 0, host = 0;
  bool is_same_memory = false;  // Both are the same memory.
  bool is_timed = false;        // Stages do not overlap, and what fits is not cut.
};

enum class Cuts {
  any,
  small,  // The same, for work with no halo that gains more from the cache than from one piece.
  slabs,  // Whole planes, or whole rows of one.
  none,
};

// How an image is cut.
struct Plan {
  Extent whole;
  Demand demand;
  Cost cost;
  Index spare_bytes = 0;  // What the host has left for scratch.

  Index blocks() const { return count_blocks(whole, demand.block); }  // In one frame.
  Index disk_bytes() const { return cost.parked > spare_bytes ? cost.parked : 0; }
  std::vector<Box> boxes(Index frames) const;
};

using CostOf = std::function<Cost(const Demand&)>;

// Up to this size one piece is quickest. Beyond it, overlap gains more than halos lose.
inline constexpr Index most_uncut_voxels = Index{1} << 28;
// Small frames go many to a block, up to this many voxels.
inline constexpr Index voxels_in_a_group = Index{1} << 24;

// The quickest cut that fits, by the costs alone. Throws OverMemoryLimit. Where halos more than
// triple the work, `warn` hears what memory would do. Blocks are made of `grain`.
Plan plan_blocks(Extent whole, Index frames, const CostOf& cost_of, Cuts cuts, const Budget& budget,
                 const Warn& warn, Extent grain = {});

// What the sources and sinks of one chain share.
struct Workspace {
  Workspace(Backend& backend, int repeat, std::filesystem::path scratch_folder, Warn warn);

  // Also makes sure of the scratch.
  Plan plan(Extent whole, Index frames, const CostOf& cost_of, Cuts cuts = Cuts::any,
            Extent grain = {});

  // For costs: work that takes one core so long, and a copy to or from a file in so many pieces.
  double compute_ms(double core_ms) const { return is_host ? core_ms : core_ms / 1000; }
  double copy_ms(Index bytes) const { return real(bytes) * (is_host ? 2.5e-7 : 5e-8); }
  double runs_ms(Index runs) const { return real(runs) * (is_host ? 1.5e-3 : 2e-4); }

  // Runs `work` on another thread if stages overlap, and else when the result is asked for.
  static std::future<void> start(const Demand& demand, std::function<void()> work);

  Backend& backend;
  bool is_host;
  Budget budget;
  Clock clock;
  ScratchSpace scratch;
  Warn warn;
  JpegCodec* jpeg = nullptr;           // Set where the back end is to code JPEG.
  Checkpoints* checkpoints = nullptr;  // Set where a search is to keep its blocks there.
};

// The stretches of a file that such a block lies in.
constexpr Index count_runs(Extent block, Extent whole) {
  return block.x < whole.x ? block.rows() : block.y < whole.y ? block.z : 1;
}

}  // namespace gpuimg
